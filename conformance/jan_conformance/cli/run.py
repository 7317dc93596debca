"""`jan-conformance run`: pytest on the suite's cases, shielded from the user's own pytest setup."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import sys

from jan_conformance.plugin import GC_THRESHOLD, NO_VERDICT, RunCommand
from jan_conformance.plugin.options import OPTIONS, destination

_FEW_REQUIREMENTS = 20
"""Below this, starting workers costs more than they save."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Test a binary and write a report."
    parser.epilog = "Arguments after -- go to pytest. Exit status: 0 the gate passed, 1 it failed, 2 no verdict."
    for name, settings in OPTIONS.items():
        parser.add_argument(f"--{name}", dest=destination(name), default=None, **settings)
    parser.add_argument(
        "-n", dest="workers", metavar="WORKERS", type=_workers, help="processes (default: cores + 1; 0 is serial)"
    )


def _workers(text: str) -> int:
    if text == "auto":
        return _cores()
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"takes a number or auto, not {text!r}")
    return int(text)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _names_workers(args: argparse.Namespace) -> bool:
    return any(word.startswith("--tx") for word in args.pytest_args)


def _default_workers(args: argparse.Namespace) -> int:
    from jan_conformance.spec.catalogue import UnknownRequirement, catalogue

    parallel = _cores() + 1 if _cores() > 1 else 0  # The extra one works while another waits for the binary.
    if args.jan_replay or args.jan_failed or args.jan_disposable_account or _names_workers(args):
        return 0
    if any(option.startswith("@") for option in args.jan_only or ()):
        return parallel
    try:
        chosen = {
            rule
            for option in args.jan_only or ["*"]
            for name in option.split(",")
            for rule in catalogue().matching(name)
        }
    except UnknownRequirement:
        return 0  # A case's id, a rule of the user's, or an error that the run reports.
    return parallel if len(chosen) >= _FEW_REQUIREMENTS else 0


def _twins(args: argparse.Namespace) -> list[str]:
    words = []
    for name in OPTIONS:
        given = getattr(args, destination(name))
        for value in given if isinstance(given, list) else [] if given is None else [given]:
            words.append(f"--jan-{name}" if value is True else f"--jan-{name}={value}")
    return words or ["--jan-profile=default"]


def main(args: argparse.Namespace) -> int:
    if args.workers and _names_workers(args):
        print("jan-conformance: -n would replace the workers that --tx names. Pass one of the two.", file=sys.stderr)
        return NO_VERDICT
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    # A worker would otherwise import modules from the current folder.
    os.environ["PYTHONSAFEPATH"] = "1"
    gc.set_threshold(GC_THRESHOLD)
    # As it exits, Python would search everything for garbage several times.
    atexit.register(gc.freeze)

    import shutil
    import tempfile

    import pytest

    command = RunCommand()
    # pytest makes this folder if a test asks for one, and would keep it after the run.
    folder = os.path.join(tempfile.gettempdir(), f"jan-conformance-{os.urandom(16).hex()}")
    try:
        status = pytest.main([f"--basetemp={folder}", *_pytest_words(args)], [command])
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if command.exit_status is not None:
        return command.exit_status
    if status != pytest.ExitCode.USAGE_ERROR:
        print("no verdict. pytest ended without running a case.")
    return NO_VERDICT


def _pytest_words(args: argparse.Namespace) -> list[str]:
    from jan_conformance.plugin.locations import CASES
    from jan_conformance.plugin.workers import WORKER_OPTIONS

    workers = _default_workers(args) if args.workers is None else args.workers
    words = [str(CASES), "-c", str(CASES / "pytest.ini"), "-p", "jan_conformance.plugin"]
    if folders := [os.path.abspath(path if os.path.isdir(path) else f"{path}/..") for path in args.jan_cases or ()]:
        words.append(f"--confcutdir={os.path.commonpath(folders)}")
    else:
        words.append("--noconftest")
    # This one only adds warnings, for the price of several full garbage collections.
    words += ["-p", "no:unraisableexception"]
    if workers or args.pytest_args:
        words += ["-p", "xdist.plugin"]
    if workers:
        words += ["-n", str(workers)]
    if workers or _names_workers(args):
        words += WORKER_OPTIONS
    if any(word.startswith("--allure") for word in args.pytest_args):
        words += ["-p", "allure_pytest.plugin"]
    return [*words, *_quiet(args.pytest_args), *_twins(args), *args.pytest_args]


def _quiet(pytest_args: list[str]) -> list[str]:
    """Only progress from pytest, since the suite prints its own account; `-- -v` brings the rest back."""
    verbose = any(word == "--verbose" or word.startswith("-v") for word in pytest_args)
    return [] if verbose else ["-qq", "--no-header", "--no-summary"]
