import os

import anyio
import pytest
from provider_server import ModelServer


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """Keep the clients away from the developer's proxies and accounts."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
async def server():
    async with anyio.create_task_group() as tasks:
        yield ModelServer(tasks)
        tasks.cancel_scope.cancel()
