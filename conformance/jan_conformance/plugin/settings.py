"""A run's options, checked and with their defaults filled in."""

from __future__ import annotations

import json
import math
import os
import re
import secrets
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from jan_conformance.errors import BadInput
from jan_conformance.generate.own_tools import declarations
from jan_conformance.harness.deadlines import DEFAULT_TIMEOUT
from jan_conformance.masking import Masker, looks_secret
from jan_conformance.plugin.locations import CASES
from jan_conformance.plugin.options import DEFAULT_OUT, OPTIONS, destination
from jan_conformance.process.sandbox import RESERVED_VARIABLES
from jan_conformance.report import document, rerun
from jan_conformance.report.files import read_limited
from jan_conformance.report.model import Report

_MIB = 1 << 20
_COMMENT = re.compile(r"(?m)^\s*#.*|#(?![^\[\n]*\]).*")
"""A case's id may hold a `#`, in its brackets."""
_NAME = re.compile(r"(?:\[.*?\](?=\s*(?:,|$))|[^,\r\n])+", re.MULTILINE)
"""A case's id may hold commas, in its brackets."""


@dataclass(frozen=True)
class Settings:
    """Plain JSON values throughout, since workers get a copy."""

    binary: str | None
    reference: bool
    release: str | None
    fault: str | None
    out: str
    label: str | None
    profile: str
    seed: int
    gate: str
    baseline: str | None
    strict_baseline: bool
    only: list[str]
    scope: str | None
    """The names of the files that `only` was read from."""
    failed: list[str] | None
    """The cases that show the failures of an earlier report."""
    cases: list[str]
    tools_file: str | None
    tools: list[dict[str, Any]]
    shard: list[int] | None
    replay_file: str | None
    replay: dict[str, Any] | None
    """`{"case": id, "input": ...}`."""
    keep: str | None
    wrap: list[str]
    timeout: float
    env: dict[str, str]
    secret_variables: list[str]
    """The names in `env` whose values no output may show."""
    disposable_account: bool

    def masker(self) -> Masker:
        return Masker(self.env[name] for name in self.secret_variables)


def read_settings(config: pytest.Config) -> Settings:
    given = {name: config.getoption(destination(name)) for name in OPTIONS}
    if len(targets := [f"--{name}" for name in ("binary", "reference", "release") if given[name] is not None]) > 1:
        raise BadInput(f"{' and '.join(targets)} exclude each other.")
    if given["fault"] is not None and not given["reference"]:
        raise BadInput("--fault breaks the reference runtime, so it needs --reference.")
    if given["strict-baseline"] and not given["baseline"]:
        raise BadInput("--strict-baseline needs --baseline FILE.")
    timeout = DEFAULT_TIMEOUT if given["timeout"] is None else given["timeout"]
    if not (math.isfinite(timeout) and timeout > 0):
        raise BadInput(f"--timeout takes a positive number of seconds, not {timeout}.")
    earlier = None if given["failed"] is None else document.load(given["failed"])
    profile = given["profile"] or (earlier.run.profile if earlier else "default")
    default_seed = earlier.run.seed if earlier else secrets.randbelow(2**31) if profile == "deep" else 0
    only, variables = given["only"] or [], given["env"] or []
    env = dict(map(_variable, variables))
    return Settings(
        binary=given["binary"],
        reference=bool(given["reference"]),
        release=given["release"],
        fault=given["fault"],
        out=_out(given["out"], given["failed"]),
        label=(given["label"] or "").strip() or None,
        profile=profile,
        seed=default_seed if given["seed"] is None else given["seed"],
        gate=given["gate"] or (earlier.gate.level if earlier else "documented"),
        baseline=given["baseline"],
        strict_baseline=bool(given["strict-baseline"]),
        only=[name for option in only for name in _names(option)],
        scope=", ".join(Path(option[1:]).name for option in only if option.startswith("@")) or None,
        failed=_failed_cases(earlier, given["failed"]) if earlier else None,
        cases=[*map(_own_folder, given["cases"] or ())],
        tools_file=given["tools"],
        tools=_tools(given["tools"]),
        shard=_shard(given["shard"]),
        replay_file=given["replay"],
        replay=_replay(given["replay"]),
        keep=given["keep"],
        wrap=_wrapper(given["wrap"]),
        timeout=timeout,
        env=env,
        secret_variables=_secret_variables(env, variables),
        disposable_account=bool(given["disposable-account"]),
    )


def _out(option: str | None, failed: str | None) -> str:
    out = option or DEFAULT_OUT
    if failed is None or document.locate(failed).resolve() != Path(out, document.NAME).resolve():
        return out
    if option:
        raise BadInput(f"--out {out} would replace the report that --failed reads; choose another folder.")
    return str(Path(out, rerun.FOLDER))


def _names(option: str) -> list[str]:
    """The ids and globs of one `--only`."""
    listed = option
    if option.startswith("@"):
        data = read_limited(Path(option[1:]).expanduser(), "list of ids", _MIB)
        listed = _COMMENT.sub("", data.decode(json.detect_encoding(data), "replace").replace("\r", "\n"))
    if names := [name.strip() for name in _NAME.findall(listed) if name.strip()]:
        return names
    raise BadInput(f"--only {option!r} names no requirement or case.")


def _failed_cases(report: Report, path: str) -> list[str]:
    """A monitor may fail one rule in every case. The rule's own cases are then enough, or else the first of them."""
    if report.run.kind != "run":
        raise BadInput(f"--failed takes a report of `run`, and {path} is one of `{report.run.kind}`.")
    failed = [case.id for case in report.cases if case.status in ("fail", "error")]
    for rule in report.requirements:
        if set(rule.failed_in).isdisjoint(failed):
            failed += rule.failed_in[:1]
    if not failed:
        raise BadInput(f"No case failed in {path}, so there is nothing to run again.")
    return failed


def _tools(path: str | None) -> list[dict[str, Any]]:
    if path is None:
        return []
    return declarations.parse(read_limited(Path(path).expanduser(), "tools file", _MIB), path)


def _own_folder(option: str) -> str:
    folder = Path(option).resolve()
    is_top_package = (folder / "__init__.py").exists() and not (folder.parent / "__init__.py").exists()
    if is_top_package and folder.name == CASES.name and folder != CASES.resolve():
        raise BadInput(
            f"--cases {option} is a Python package with the name of the suite's own, {CASES}. "
            "Rename it, or remove its __init__.py."
        )
    return option


def _shard(option: str | None) -> list[int] | None:
    if option is None:
        return None
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", option.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise BadInput(f"--shard takes I/N with I from 1 to N, such as 2/4, not {option!r}.")
    return [int(found[1]), int(found[2])]


def _replay(path: str | None) -> dict[str, Any] | None:
    if path is None:
        return None
    try:
        example = json.loads(Path(path).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"--replay cannot read {path}: {error}.") from None
    if not (isinstance(example, dict) and isinstance(example.get("case"), str) and "input" in example):
        raise BadInput(f"{path} is not a saved example; a run writes those into its report's examples folder.")
    return example


def _wrapper(option: str | None) -> list[str]:
    """The binary starts in its sandbox, so the program and the files that the command names get absolute paths."""
    if option is None:
        return []
    try:
        program, *args = map(os.path.expanduser, shlex.split(option) or [""])
    except ValueError as error:
        raise BadInput(f"--wrap cannot be split into words: {str(error).lower()}.") from None
    if not (found := shutil.which(program)):
        raise BadInput(f"--wrap names the program {program!r}, which is not on PATH or not executable.")
    return [os.path.abspath(found), *(os.path.abspath(arg) if os.path.isfile(arg) else arg for arg in args)]


def _secret_variables(env: dict[str, str], options: list[str]) -> list[str]:
    """Those that are passed by name or look secret, and any other that holds the value of one."""
    names = [name for name, value in env.items() if name in options or looks_secret(name, value)]
    masker = Masker(env[name] for name in names)
    return [name for name, value in env.items() if name in names or masker.text(value) != value]


def _variable(option: str) -> tuple[str, str]:
    name, has_value, value = option.partition("=")
    if not name:
        raise BadInput("--env takes NAME or NAME=VALUE.")
    if name in RESERVED_VARIABLES:
        raise BadInput(f"--env cannot set {name}: it keeps the binary away from your own files.")
    if not has_value and name not in os.environ:
        raise BadInput(f"--env {name} passes on a variable that is not set; set it, or write --env {name}=VALUE.")
    return name, value if has_value else os.environ[name]
