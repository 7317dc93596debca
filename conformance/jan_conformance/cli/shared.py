"""What several commands have in common."""

from __future__ import annotations

import os
import sys
from typing import TextIO

GATES = ("documented", "tested", "observed")
REPORT_HELP = "a report.json, or its folder"


def use_color(screen: TextIO | None = None) -> bool:
    return (screen or sys.stdout).isatty() and not os.environ.get("NO_COLOR")
