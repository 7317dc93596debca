"""Known failures: reading the file, holding it against a run, and updating it."""

from jan_conformance.report.baseline.entries import Baseline
from jan_conformance.report.baseline.file import load, parse, read_text

__all__ = ["Baseline", "load", "parse", "read_text"]
