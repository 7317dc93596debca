"""Lets the scripted runtime start without site-packages."""

import os
import sys

sys.path.append(os.path.abspath(os.path.join(__file__, *[os.pardir] * 4)))

from jan_conformance.reference.scripted.start import main

main(sys.argv[1], sys.argv[2:])
