"""The basics that other cases take for granted, each run as a case of its own rule."""

import pytest

from jan_conformance.api import Lab, requirement
from jan_conformance.judge.basics import BASICS, Basic
from jan_conformance.plugin.marker import Marked
from jan_conformance.spec.catalogue import catalogue

EACH = [
    pytest.param(basic, id=basic.slug, marks=Marked((catalogue()[basic.rule],), basic=basic.name).mark())
    for basic in BASICS.values()
]


@requirement("RPC-HANDSHAKE-001")  # Each parameter brings its own rule.
@pytest.mark.parametrize("basic", EACH)
async def test_basic(jan: Lab, basic: Basic) -> None:
    await basic.story(jan)
