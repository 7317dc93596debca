"""`--release`, as a user runs it."""

import shlex
import threading

import pytest
from harness_tools import ONE_CASE
from release_server import member, sha256, tar_of, working_jan
from support import ROOT

FIRST, SECOND = (tar_of(member("jan", working_jan(comment))) for comment in ("first", "second"))


def test_the_report_records_the_release_and_its_command_repeats_the_same_bytes(place, server):
    server.publish(FIRST)
    published = server.files["/manifest.json"].decode()

    first = place.run("--release", "latest", *ONE_CASE)

    assert first.status == 0, first.output
    target = first.report["target"]
    assert target["release"] == {
        "version": "0.8.4-97",
        "sha256": sha256(FIRST),
        "url": f"{server.url}/jan.tar.gz",
        "manifest": server.manifest,
        "manifest_text": published,
    }

    server.publish(SECOND)
    again = place.run(*shlex.split(first.report["run"]["rerun"])[2:], *ONE_CASE)

    assert again.status == 0, again.output
    assert again.report["target"]["sha256"] == target["sha256"] == sha256(working_jan("first"))


def test_a_killed_download_is_not_trusted_and_pytests_workers_share_the_next(place, server, cache):
    begun, over = threading.Event(), threading.Event()
    server.publish(FIRST)
    server.files["/jan.tar.gz"] = lambda answer: (answer.send(FIRST[:50], len(FIRST)), begun.set(), over.wait())
    with place.start_run("--release", server.manifest, "--timeout", "120", *ONE_CASE) as killed:
        assert begun.wait(120)
        killed.kill()
    over.set()
    assert [path.suffix for path in sorted(cache.iterdir())] == [".lock", ".partial"]
    place.env["TMPDIR"] = str(place.tmp.rename(place.root / "left"))
    place.tmp.mkdir()
    server.publish(FIRST)
    server.asked.clear()

    place.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    plugins = ("-p", "jan_conformance.plugin", "-p", "xdist.plugin", "-p", "no:cacheprovider", "-n", "1")
    options = (f"--jan-release={server.manifest}", f"--jan-out={place.out}", "--jan-only=RPC-HANDSHAKE-001")
    outcome = place.pytest(ROOT / "cases" / "test_basics.py", *plugins, *options)

    assert outcome.status == 0, outcome.output
    assert server.asked == ["/manifest.json", "/jan.tar.gz"]
    assert [path.suffix for path in sorted(cache.iterdir())] == ["", ".lock"]


LACKS_OPENSSL = b"""#!/bin/sh
echo "$0: error while loading shared libraries: libssl.so.3: cannot open shared object file: No such file" >&2
exit 127
"""


@pytest.mark.parametrize(
    ("entry", "more", "cause"),
    [
        ({}, [], "needs libssl.so.3, which this machine lacks"),
        ({"sha256": "0" * 64}, [], "Wrong digest"),
        ({}, ["--reference"], "exclude each other"),
    ],
)
def test_a_release_that_cannot_be_tested_is_no_verdict(place, server, entry, more, cause):
    manifest = server.publish(tar_of(member("jan", LACKS_OPENSSL)), **entry)

    outcome = place.run("--release", manifest, *more)

    assert outcome.status == 2
    assert cause in outcome.output
    assert "Traceback" not in outcome.output
