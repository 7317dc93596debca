"""The fixtures that cases are written with."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from jan_conformance.generate.explorer import Explorer
from jan_conformance.harness.lab import Lab
from jan_conformance.protocol.rpc import Rpc
from jan_conformance.provider import Model
from jan_conformance.transcript.received import READS

if TYPE_CHECKING:
    from jan_conformance.plugin.runner import Runner

RUNNER: pytest.StashKey[Runner] = pytest.StashKey()


@pytest.fixture
def jan(request: pytest.FixtureRequest) -> Iterator[Lab]:
    """A fresh home and project for the binary under test, in which to run its commands and transports."""
    with request.config.stash[RUNNER].lab_for(request.node) as lab:
        yield lab


@pytest.fixture
def model(jan: Lab) -> Model:
    """The scripted model that the binary is configured with."""
    return jan.model


@pytest.fixture
def rpc(jan: Lab, request: pytest.FixtureRequest) -> Rpc:
    """A fresh `jan cli agent rpc` that has completed the handshake."""
    connected = request.config.stash[RUNNER].call(lambda: Rpc.connect(jan))
    READS.clear()  # The handshake is no check of the case's.
    return connected


@pytest.fixture
def explore(request: pytest.FixtureRequest) -> Explorer:
    """Tries generated input, on processes of its own."""
    return request.config.stash[RUNNER].explorer_for(request.node)
