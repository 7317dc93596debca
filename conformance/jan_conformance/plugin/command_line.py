"""The command line that repeats a run."""

from __future__ import annotations

import shlex
from pathlib import Path

import pytest

from jan_conformance.harness.deadlines import DEFAULT_TIMEOUT
from jan_conformance.plugin import RunCommand
from jan_conformance.plugin.locations import CASES, INSTALLED_NAME
from jan_conformance.plugin.messages import Setup
from jan_conformance.plugin.options import destination
from jan_conformance.release import pinned
from jan_conformance.report.rerun import option_words

_LOADED_BY_RUN = ("jan_conformance.plugin", "xdist.plugin", "allure_pytest.plugin")


def pytest_args(config: pytest.Config, setup: Setup, has_own_cases: bool) -> list[str]:
    """The arguments that add cases to the suite's or take some away, in one order and spelling."""
    option, words = config.option, []
    if has_own_cases:
        words += [arg for arg in config.args if not _is_the_suites(arg) and arg not in setup.settings.cases]
    if words and option.pyargs:
        words.append("--pyargs")
    for flag, values in (
        ("-k", [option.keyword]),
        ("-m", [option.markexpr]),
        ("--deselect", option.deselect),
        ("--ignore", option.ignore),
        ("--ignore-glob", option.ignore_glob),
        # pytest turns its --strict flags into settings, which choose no case.
        ("-o", [each for each in option.override_ini or () if not each.startswith("strict")]),
        ("-p", added_plugins(config)),
    ):
        words += [word for value in values or () if value for word in (flag, value)]
    return words


def added_plugins(config: pytest.Config) -> list[str]:
    return [name for name in config.option.plugins if name not in _LOADED_BY_RUN and not name.startswith("no:")]


def _is_the_suites(arg: str) -> bool:
    return arg.startswith(INSTALLED_NAME) or Path(arg.partition("::")[0]).resolve().is_relative_to(CASES.resolve())


def _target_option(setup: Setup) -> tuple[str, object]:
    if setup.target.release:
        return "release", pinned(setup.target.release)
    return ("reference", True) if setup.settings.reference else ("binary", setup.target.path)


def rerun(config: pytest.Config, setup: Setup, has_own_cases: bool) -> str:
    """Without what selects rules or names the report's folder. It names a secret variable without its value."""
    settings, mask = setup.settings, setup.settings.masker().data
    options = [_target_option(setup)]
    for name, value, default in (
        ("fault", settings.fault, None),
        ("profile", settings.profile, "default"),
        ("seed", settings.seed, None if settings.profile == "deep" else 0),
        ("gate", settings.gate, "documented"),
        ("label", mask(settings.label), None),
        ("tools", settings.tools_file, None),
        ("keep", settings.keep, None),
        ("wrap", mask(config.getoption(destination("wrap"))), None),
        ("timeout", settings.timeout, DEFAULT_TIMEOUT),
        ("disposable-account", settings.disposable_account, False),
    ):
        if value != default:
            options.append((name, value))
    for name, value in settings.env.items():
        options.append(("env", name if name in settings.secret_variables else f"{name}={value}"))
    options += [("cases", folder) for folder in settings.cases]
    if RunCommand.of(config) or not has_own_cases:
        words = ["jan-conformance", "run"]
        for name, given in options:
            words += [f"--{name}"] if given is True else option_words(name, str(given))
        return shlex.join(words)
    # Cases that ran under the project's own pytest may need its configuration and plugins.
    words = ["pytest", *filter(_is_the_suites, config.args), *pytest_args(config, setup, has_own_cases)]
    if config.option.pyargs and "--pyargs" not in words:
        words.append("--pyargs")
    if config.option.inifilename:
        words += ["-c", config.option.inifilename]
    return shlex.join(
        words + [f"--jan-{name}" if value is True else f"--jan-{name}={value}" for name, value in options]
    )
