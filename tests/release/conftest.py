import pytest
from release_server import Server


@pytest.fixture
def server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, server):
    """No test here may use the real cache, a proxy, or the real address of `latest`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("JAN_AGENT_MANIFEST", server.manifest)
    return tmp_path / "cache" / "jan-conformance" / "releases"
