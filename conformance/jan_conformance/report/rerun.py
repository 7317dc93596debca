"""The command that shows one failure again."""

from __future__ import annotations

import shlex
from pathlib import Path

from jan_conformance.report import examples
from jan_conformance.results import CaseResult, Failure, RunInfo

FOLDER = "rerun"
"""Inside the report's own, so that the report stays."""


def option_words(name: str, value: str) -> list[str]:
    """A value that stands alone and starts with a dash would be read as an option."""
    return [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]


def command(run: RunInfo, out: Path, case: CaseResult, failure: Failure) -> str:
    """`out` is the report's folder as the user gave it: the command works where the run was started."""
    if run.kind == "client":
        options_so_far, _, driver = run.rerun.partition(" -- ")
        return f"{options_so_far} {shlex.join(['--only', case.id, '--out', str(out / FOLDER)])} -- {driver}"
    if run.kind != "run":
        return f"{run.rerun} {shlex.join(option_words('out', str(out / FOLDER)))}"
    if failure.example is not None:
        options = [("replay", str(out / examples.path(failure.example)))]
    else:
        options = [("only", failure.requirement)]
        # The rule alone may select other cases: a monitor fails it in any, and the quick profile picks one.
        if failure.requirement not in case.requirements or run.profile == "quick":
            options.append(("only", case.id))
    options.append(("out", str(out / FOLDER)))
    if run.rerun.startswith("pytest "):
        words = [f"--jan-{name}={value}" for name, value in options]
    else:
        words = [word for name, value in options for word in option_words(name, value)]
        words += ["--", *run.pytest_args] if run.pytest_args else []
    return f"{run.rerun} {shlex.join(words)}"
