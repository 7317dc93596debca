"""A run's options, checked and with their defaults filled in."""

from __future__ import annotations

import json
import math
import os
import re
import secrets
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from jan_conformance.harness.deadlines import DEFAULT_TIMEOUT
from jan_conformance.harness.outcomes import NoVerdict
from jan_conformance.plugin.options import DEFAULT_OUT, OPTIONS, destination
from jan_conformance.process.sandbox import RESERVED_VARIABLES


@dataclass(frozen=True)
class Settings:
    """Plain JSON values throughout, since workers get a copy."""

    binary: str | None
    reference: bool
    fault: str | None
    out: str
    profile: str
    seed: int
    gate: str
    baseline: str | None
    strict_baseline: bool
    only: list[str]
    shard: list[int] | None
    replay_file: str | None
    replay: dict[str, Any] | None
    """`{"case": id, "input": ...}`."""
    timeout: float
    env: dict[str, str]
    disposable_account: bool

    def rerun(self, binary: str) -> str:
        """The command for another run like this one. It names variables without their values, which may be secret."""
        words = ["jan-conformance", "run", *(["--reference"] if self.reference else ["--binary", binary])]
        for option, value, default in (
            ("--fault", self.fault, None),
            ("--profile", self.profile, "default"),
            ("--seed", self.seed, None if self.profile == "deep" else 0),
            ("--gate", self.gate, "documented"),
            ("--timeout", self.timeout, DEFAULT_TIMEOUT),
            *(("--env", name, None) for name in self.env),
        ):
            words += [option, str(value)] if value != default else []
        return shlex.join(words + ["--disposable-account"] * self.disposable_account)


def read_settings(config: pytest.Config) -> Settings:
    given = {name: config.getoption(destination(name)) for name in OPTIONS}
    if given["binary"] is not None and given["reference"]:
        raise NoVerdict("--binary and --reference exclude each other.")
    if given["fault"] is not None and not given["reference"]:
        raise NoVerdict("--fault breaks the reference runtime, so it needs --reference.")
    if given["strict-baseline"] and not given["baseline"]:
        raise NoVerdict("--strict-baseline needs --baseline FILE.")
    timeout = DEFAULT_TIMEOUT if given["timeout"] is None else given["timeout"]
    if not (math.isfinite(timeout) and timeout > 0):
        raise NoVerdict(f"--timeout takes a positive number of seconds, not {timeout}.")
    profile = given["profile"] or "default"
    fresh_seed = secrets.randbelow(2**31) if profile == "deep" else 0
    return Settings(
        binary=given["binary"],
        reference=bool(given["reference"]),
        fault=given["fault"],
        out=out_folder(config),
        profile=profile,
        seed=fresh_seed if given["seed"] is None else given["seed"],
        gate=given["gate"] or "documented",
        baseline=given["baseline"],
        strict_baseline=bool(given["strict-baseline"]),
        only=[name for option in given["only"] or () for name in option.split(",")],
        shard=_shard(given["shard"]),
        replay_file=given["replay"],
        replay=_replay(given["replay"]),
        timeout=timeout,
        env=dict(map(_variable, given["env"] or ())),
        disposable_account=bool(given["disposable-account"]),
    )


def out_folder(config: pytest.Config) -> str:
    return str(config.getoption(destination("out")) or DEFAULT_OUT)


def _shard(option: str | None) -> list[int] | None:
    if option is None:
        return None
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", option.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise NoVerdict(f"--shard takes I/N with I from 1 to N, such as 2/4, not {option!r}.")
    return [int(found[1]), int(found[2])]


def _replay(path: str | None) -> dict[str, Any] | None:
    if path is None:
        return None
    try:
        example = json.loads(Path(path).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise NoVerdict(f"--replay cannot read {path}: {error}.") from None
    if not (isinstance(example, dict) and isinstance(example.get("case"), str) and "input" in example):
        raise NoVerdict(f"{path} is not a saved example; a run writes those into its report's examples folder.")
    return example


def _variable(option: str) -> tuple[str, str]:
    name, has_value, value = option.partition("=")
    if not name:
        raise NoVerdict("--env takes NAME or NAME=VALUE.")
    if name in RESERVED_VARIABLES:
        raise NoVerdict(f"--env cannot set {name}: it keeps the binary away from your own files.")
    if not has_value and name not in os.environ:
        raise NoVerdict(f"--env {name} passes on a variable that is not set; set it, or write --env {name}=VALUE.")
    return name, value if has_value else os.environ[name]
