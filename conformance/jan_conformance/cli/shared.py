"""What several commands have in common."""

from __future__ import annotations

import os
import sys

GATES = ("documented", "tested", "observed")
REPORT_HELP = "a report.json, or its folder"


def use_color() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
