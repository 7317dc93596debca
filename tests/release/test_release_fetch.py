"""Manifests, downloads and the cache."""

import gzip
import io
import json
import os
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from release_server import member, sha256, tar_of, zip_of

from jan_conformance.errors import NoVerdict
from jan_conformance.release import cache as cache_module
from jan_conformance.release import manifest, pinned
from jan_conformance.release.cache import binary_of
from jan_conformance.release.manifest import platform_key, resolve

JAN = member("jan", b"the binary")
GOOD = tar_of(JAN)


def fetch(option, timeout=60):
    return binary_of(resolve(str(option), timeout), timeout)


def kept(cache):
    return [path.name for path in cache.glob("*") if path.suffix != ".lock"]


@pytest.mark.parametrize("archive", [GOOD, zip_of(JAN), tar_of(member("./jan", JAN[1]))], ids=["tar", "zip", "dot"])
def test_a_build_is_downloaded_once_and_kept_under_its_digest(server, cache, archive):
    server.publish(archive)

    binary = fetch("latest")

    assert fetch(server.manifest) == binary == cache / sha256(archive) / "jan"
    assert binary.read_bytes() == b"the binary"
    assert os.access(binary, os.X_OK)
    assert server.asked.count("/jan.tar.gz") == 1


def test_a_republished_version_is_another_build_and_a_pin_keeps_the_old_one(server):
    old = resolve(server.publish(GOOD, version="1.0+a"), 60)
    binary_of(old, 60)
    server.publish(tar_of(member("jan", b"other bytes")), version="1.0+a")

    assert fetch(server.manifest).read_bytes() == b"other bytes"
    server.asked.clear()
    assert fetch(pinned(old)).read_bytes() == b"the binary"
    assert resolve(pinned(old), 60).version == "1.0+a"
    assert server.asked == []


def test_a_cached_binary_that_has_changed_is_downloaded_again(server):
    fetch(server.publish(GOOD)).write_bytes(b"updated in place")

    assert fetch(server.manifest).read_bytes() == b"the binary"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_file_is_read_however_it_was_saved_and_may_name_a_file_beside_it(server, tmp_path, encoding):
    server.publish(GOOD, url="my jan.tar.gz", sha256=sha256(GOOD).upper())
    text = server.files["/manifest.json"].decode().replace("\n", " \r\n")
    (folder := tmp_path / "a #1 é").mkdir()
    (folder / "manifest.json").write_bytes(text.encode(encoding))
    (folder / "my jan.tar.gz").write_bytes(GOOD)

    release = resolve(str(folder / "manifest.json"), 60)

    assert (release.sha256, release.manifest_text) == (sha256(GOOD), text)
    assert fetch(pinned(release)).read_bytes() == b"the binary"


def test_the_adks_manifest_leads_to_the_runtimes_whose_digest_it_gives(server):
    server.publish(GOOD)
    runtime = {"manifestUrl": server.manifest, "sha256": sha256(server.files["/manifest.json"])}
    server.files["/adk.json"] = json.dumps({"platforms": [], "runtime": runtime}).encode()

    assert fetch(f"{server.url}/adk.json").read_bytes() == b"the binary"
    server.files["/manifest.json"] += b" "
    with pytest.raises(NoVerdict, match="Wrong digest"):
        fetch(f"{server.url}/adk.json")


@pytest.mark.parametrize(
    ("system", "machine", "key"),
    [("Linux", "x86_64", "linux-x86_64"), ("Linux", "arm64", "linux-aarch64"), ("Darwin", "arm64", "darwin-universal")],
)
def test_the_platform_has_the_manifests_name(monkeypatch, system, machine, key):
    monkeypatch.setattr(manifest.platform, "system", lambda: system)
    monkeypatch.setattr(manifest.platform, "machine", lambda: machine)

    assert platform_key() == key


BAD_ARCHIVES = {
    "parent": (tar_of(JAN, member("../../../../escaped")), "escaped lies outside the folder"),
    "parent, in a zip": (zip_of(JAN, member("a/../../../../../escaped")), "escaped lies outside the folder"),
    "absolute": (tar_of(member("/jan")), "/jan lies outside the folder"),
    "symbolic link": (tar_of(member("jan", type=tarfile.SYMTYPE, linkname="../x")), "jan is a link"),
    "hard link": (tar_of(member("jan", type=tarfile.LNKTYPE, linkname="../x")), "jan is a link"),
    "unpacks to 2 GiB": (gzip.compress(member("jan", size=2**31)[0].tobuf()), "unpacks to over 1024 MiB"),
    "many members": (zip_of(*(member(f"{n}/") for n in range(1001))), "over 1000 members"),
    "no binary": (tar_of(member("bin/jan")), "no file jan at its root. It has: bin"),
    "a web page": (b"<html>", "not a readable"),
    "cut": (tar_of(member("jan", os.urandom(99999)))[:50000], "not a readable"),
}


@pytest.mark.parametrize("name", BAD_ARCHIVES)
def test_a_bad_archive_is_refused_and_nothing_is_kept(server, cache, tmp_path, name):
    archive, cause = BAD_ARCHIVES[name]

    with pytest.raises(NoVerdict, match=cause):
        fetch(server.publish(archive))
    assert kept(cache) == []
    assert list(tmp_path.rglob("escaped")) == []


BAD_ANSWERS = {
    "other bytes": (tar_of(member("jan")), f"Wrong digest: .* should have {sha256(GOOD)}"),
    "gone": (None, "HTTP 404"),
    "cut short": (lambda answer: answer.send(GOOD[:20], len(GOOD)), "cut short, after 20 of"),
    "stated too large": (lambda answer: answer.send(b"", 2**40), "too large"),
    "too large": (lambda answer: answer.send(bytes(2**20 + 1)), "too large"),
    "redirect to ftp": (lambda answer: answer.send(b"", 0, 302, Location="ftp://"), "redirects from http to ftp"),
}


@pytest.mark.parametrize("name", BAD_ANSWERS)
def test_a_bad_download_is_refused_and_spoils_no_later_one(server, cache, monkeypatch, name):
    monkeypatch.setattr(cache_module, "MAX_ARCHIVE", 2**20)
    server.publish(GOOD)
    server.files["/jan.tar.gz"], cause = BAD_ANSWERS[name]

    with pytest.raises(NoVerdict, match=cause):
        fetch(server.manifest)
    assert kept(cache) == []
    assert fetch(server.publish(GOOD)).read_bytes() == b"the binary"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"sha256": "../abc"}, "no `sha256` digest"),
        ({"url": None}, "no `url`"),
        ({"url": "file:///jan.tar.gz"}, "only http, https URLs"),
        ({"url": "http://["}, "is not a URL"),
        ({"version": "../1"}, "no usable `version`"),
    ],
)
def test_a_bad_field_of_the_manifest_is_named(server, fields, cause):
    with pytest.raises(NoVerdict, match=cause):
        resolve(server.publish(GOOD, **fields), 60)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"<html>", "is not JSON"),
        (b"[" * 99999, "is not JSON"),
        (b"[]", "no `platforms`"),
        (
            b'{"platforms": {"plan9-\\u001b": {}}}',
            rf"for this platform, {platform_key()}. It has: plan9-\\x1b",
        ),
        (lambda answer: answer.send(b"", 2**21), "too large"),
    ],
    ids=range(5),
)
def test_a_bad_manifest_is_refused(server, body, cause):
    server.files["/manifest.json"] = body

    with pytest.raises(NoVerdict, match=cause):
        resolve(server.manifest, 60)


def test_a_bad_option_is_refused_before_any_request(server):
    for option, cause in {
        "0.8.4-97": "takes latest, or a manifest's URL or file",
        f"{server.url}/jan.tar.gz": "is an archive, not a manifest",
        f"{server.url}/jan.tar.gz#sha256=12": "no `sha256` digest",
        server.manifest.replace("//", "//me:secret@"): "^--release takes no URL with a user name or password",
    }.items():
        with pytest.raises(NoVerdict, match=cause):
            resolve(option, 60)
    assert server.asked == []


def test_a_silent_server_and_an_absent_one_are_named(server):
    over = threading.Event()
    server.files["/manifest.json"] = lambda _: over.wait()

    with pytest.raises(NoVerdict, match=r"no answer within 0\.05 s"):
        resolve(server.manifest, 0.05)
    over.set()
    server.stop()
    with pytest.raises(NoVerdict, match=f"Cannot get the manifest {server.manifest}: Connection refused"):
        resolve(server.manifest, 60)


def test_a_cache_folder_that_cannot_be_made_is_named(server, tmp_path):
    (tmp_path / "cache").write_text("a file")

    with pytest.raises(NoVerdict, match=r"Cannot unpack the release into .*cache"):
        fetch(server.publish(GOOD))


def test_a_second_run_waits_for_the_first_ones_download(server, monkeypatch):
    second_waits = threading.Event()
    monkeypatch.setattr(cache_module, "_say", lambda text: "waiting" in text and second_waits.set())
    server.publish(GOOD)
    server.files["/jan.tar.gz"] = lambda answer: second_waits.wait(60) and answer.send(GOOD)

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(fetch, [server.manifest] * 2)

    assert first == second
    assert server.asked.count("/jan.tar.gz") == 1


def test_a_terminal_gets_a_progress_bar(server, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)

    fetch(server.publish(GOOD))

    assert "downloading jan 0.8.4-97" in terminal.getvalue()
    assert "100%|" in terminal.getvalue()
