"""The `fake_jan` fixture. Every pytest run loads this module, so it imports nothing until a test takes the fixture."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from jan_conformance.clients.fake import FakeJan


@pytest.fixture
def fake_jan(monkeypatch: pytest.MonkeyPatch) -> Iterator[FakeJan]:
    """A fake Jan with a scripted model, as `JAN_BIN` and as `jan` on `PATH`. Its traffic is checked after the test."""
    from jan_conformance.clients.fake import open_fake_jan

    with open_fake_jan() as (fake, finish):
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        yield fake
        found = finish()
    for description in found.below_the_gate:
        warnings.warn(description, stacklevel=1)
    if found.failures:
        pytest.fail("\n\n".join(found.failures), pytrace=False)
