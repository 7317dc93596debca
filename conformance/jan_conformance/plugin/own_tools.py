"""Adding the cases of OWN-TOOLS to a run with `--tools`."""

from __future__ import annotations

import pytest

from jan_conformance.errors import BadInput
from jan_conformance.generate.own_tools.declarations import check_against_build
from jan_conformance.generate.own_tools.tool import OwnTool
from jan_conformance.harness.preflight import Facts
from jan_conformance.plugin.locations import INSTALLED_NAME, OWN_TOOLS
from jan_conformance.plugin.settings import Settings
from jan_conformance.spec.catalogue import Catalogue, own_tools_catalogue

_PARAMETER = "own_tool"


class _EachTool:
    def __init__(self, settings: Settings) -> None:
        self._tools = [OwnTool(each, settings.tools, settings.profile, settings.seed) for each in settings.tools]

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.definition.path.name == OWN_TOOLS.name and _PARAMETER in metafunc.fixturenames:
            metafunc.parametrize(_PARAMETER, self._tools, ids=[tool.id for tool in self._tools])


def collect(config: pytest.Config, settings: Settings) -> None:
    """Call it before collection."""
    if settings.tools:
        config.addinivalue_line("python_files", f"{OWN_TOOLS.parent.name}/{OWN_TOOLS.name}")
        config.pluginmanager.register(_EachTool(settings))


def check_selection(settings: Settings, collected: Catalogue) -> None:
    if settings.tools and not any(rule.id in collected for rule in own_tools_catalogue()):
        raise BadInput(f"--tools needs the suite's own cases. Give pytest `--pyargs {INSTALLED_NAME}` too.")
    for name in () if settings.tools else settings.only:
        if name.lower().startswith(("own-tools", OWN_TOOLS.name)):
            raise BadInput(f"--only {name} needs --tools FILE.")


def check_names(settings: Settings, facts: Facts) -> None:
    """Some names are reserved only in some builds."""
    offered = [str(tool["name"]) for tool in facts.offered_tools or ()]
    check_against_build(settings.tools, str(settings.tools_file), offered)
