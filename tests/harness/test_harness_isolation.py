"""A run meets nothing of the user's: keys, proxies, home or enclosing project."""

import ast
import socket
import tempfile
from pathlib import Path

import pytest

from jan_conformance.process.sandbox import Sandbox, make_scratch, remove

SECRET = "Zq7canary4Lm"
KEYS = ["JAN_API_KEY", "STUB_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "TOKAMAK_TOKEN", "JAN_CUSTOM_HEADERS"]
ADDRESSES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy", "JAN_BASE_URL"]
FOLDERS = ["HOME", "USERPROFILE", "JAN_DATA_FOLDER", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"]


def snapshot(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [folder, *folder.rglob("*")]
    }


def test_keys_proxies_and_the_real_home_are_untouched_and_in_no_report(place):
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        url = f"http://user:{SECRET}@127.0.0.1:{decoy.getsockname()[1]}"
        home = place.root / "home"
        (home / ".jan").mkdir(parents=True)
        (home / ".jan/config.toml").write_text(
            f'[providers.stub]\napi_key = "sk-{SECRET}"\nbase_url = "{url}/v1"\nmodels = ["stub-model"]\n'
        )
        place.env |= dict.fromkeys(KEYS, f"sk-proj-{SECRET}") | dict.fromkeys(ADDRESSES, url)
        place.env |= dict.fromkeys(FOLDERS, str(home)) | {"ASKED_FOR": "by name"}
        before = snapshot(home)

        outcome = place.run(
            *("--binary", place.fake("tells_its_environment"), "--env", "ASKED_FOR", "--env", "GIVEN=a=b"),
            *("-n", "2", "--only", "RPC-TURN-005,SJ-RESULT-001"),
        )

        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()
    assert outcome.with_status("pass") >= {"RPC-TURN-005", "SJ-RESULT-001"}, outcome.output
    assert snapshot(home) == before
    seen = ast.literal_eval((place.root / "environment").read_text())
    assert seen.keys().isdisjoint([*KEYS, *ADDRESSES])
    assert (seen["ASKED_FOR"], seen["GIVEN"]) == ("by name", "a=b")
    assert not any(seen[name].startswith(str(home)) for name in FOLDERS)
    written = outcome.output + "".join(path.read_text() for path in place.out.rglob("*") if path.is_file())
    assert "JAN_DATA_FOLDER" in written, "the binary's environment was meant to show in a failure"
    assert SECRET not in written


def test_the_environment_is_an_allowlist(tmp_path, monkeypatch):
    for name in ("LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES"):
        monkeypatch.delenv(name, raising=False)
    for name in ("PATH", "LANG", "RUST_LOG", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, "the user's")

    sandbox = Sandbox(tmp_path, {})

    assert {name: value.replace(str(sandbox.root), "") for name, value in sandbox.env.items()} == {
        **dict.fromkeys(["PATH", "LANG"], "the user's"),
        **dict.fromkeys(["HOME", "USERPROFILE"], "/home"),
        **dict.fromkeys(["TMPDIR", "TMP", "TEMP"], "/tmp"),
        **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1,localhost,::1"),
        **dict.fromkeys(["JAN_DATA_FOLDER", "JAN_DATA_ROOT"], "/data"),
        "XDG_CONFIG_HOME": "/home/.config",
        "XDG_DATA_HOME": "/home/.local/share",
        "XDG_CACHE_HOME": "/home/.cache",
        "JAN_CLI_NO_UPDATE_CHECK": "1",
        "JAN_AGENT_ENABLE_TELEMETRY": "0",
        "OTEL_SDK_DISABLED": "true",
        "JAN_HIDE_SECRETS": "0",
    }
    assert sorted(path.name for path in sandbox.root.iterdir()) == ["data", "home", "project", "tmp"]


@pytest.mark.parametrize("mark", [".git", "JAN.md", "AGENTS.md"])
def test_sandboxes_stay_out_of_the_users_project(tmp_path, monkeypatch, mark):
    (tmp_path / mark).touch()
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))

    scratch = make_scratch()
    remove(scratch)

    assert not scratch.is_relative_to(tmp_path)


def test_removing_a_sandbox_follows_no_link_and_minds_no_permission(tmp_path):
    kept, sandbox = tmp_path / "kept", Sandbox(tmp_path, {})
    kept.mkdir(0o755)
    Path(kept, "file").touch()
    (sandbox.home / "link").symlink_to(kept)
    sandbox.home.chmod(0o500)

    remove(sandbox.root)

    assert sorted(tmp_path.rglob("*")) == [kept, kept / "file"]
