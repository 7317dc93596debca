"""Finding the binary, and telling one that cannot be tested from one that fails its tests."""

import os
import time

import anyio
import pytest
from harness_tools import ONE_CASE, failures

from jan_conformance.errors import NoVerdict
from jan_conformance.harness.preflight import own_version, preflight


def examine(launcher, timeout=10, disposable=False):
    return anyio.run(lambda: preflight(launcher, "./jan", timeout=timeout, disposable=disposable))


@pytest.mark.parametrize(
    ("behaviour", "phrases"),
    [
        ("exits_at_once", ["is not Jan", "printed ''", "Point --binary"]),
        ("cat", ["is not Jan"]),
        ("prints_noise", ["is not Jan", "\\x00garbage"]),
        ("yes", ["output without end"]),
        ("segfaults", ["signal 11", "--env"]),
        ("fails_to_load", ["needs libssl.so.3, which this machine lacks", "\\x1b[2J", "OpenSSL 3"]),
        ("only_a_version", ["Jan 0.5.0 without", "| error: unrecognized subcommand", "rpc"]),
        ("lacks_rpc", ["without the `cli agent rpc` command", "| error: unrecognized subcommand 'rpc'"]),
        ("refuses_config", ["config set` exited with status 1", "| Error: read-only file system"]),
        ("sees_other_providers", ["my-company", "--disposable-account"]),
        pytest.param("slowly_sees_other_providers", ["my-company"], marks=pytest.mark.on_demand),
        ("lists_models_as_text", ["printed 'my-company  gpt'", "--disposable-account"]),
        ("lists_models_without_providers", ["not a list of models with their providers"]),
        ("cannot_list_models", ["models list` exited with status 1", "| Error: the keyring is locked"]),
    ],
)
def test_a_binary_that_cannot_be_tested_is_diagnosed(place, behaviour, phrases):
    with pytest.raises(NoVerdict) as refusal:
        examine(place.launcher(behaviour))

    assert [phrase for phrase in phrases if phrase not in str(refusal.value)] == []
    assert str(refusal.value).replace("\n", "").isprintable()


def test_a_silent_binary_is_given_up_even_if_it_ignores_sigterm(place):
    with pytest.raises(NoVerdict, match="--version` did not end in time"):
        examine(place.launcher("silent"), timeout=0.5)


@pytest.mark.on_demand
def test_a_silent_binary_is_diagnosed_within_15_seconds_by_default(place):
    began = time.monotonic()
    outcome = place.run("--binary", place.fake("silent"))

    assert outcome.status == 2
    assert time.monotonic() - began < 15


def test_a_build_for_another_platform_is_diagnosed(place):
    launcher = place.launcher("healthy")
    (place.root / "jan").write_bytes(b"MZ\x90\x00")

    with pytest.raises(NoVerdict, match="cannot be run: Exec format error"):
        examine(launcher)


def test_a_build_whose_loader_is_missing_is_diagnosed(place):
    launcher = place.launcher("healthy")
    (place.root / "jan").write_text("#!/lib/no-such-loader.so.2\n")

    with pytest.raises(NoVerdict, match="loader or interpreter"):
        examine(launcher)


def test_a_guard_that_could_not_finish_has_not_passed(place):
    with pytest.raises(NoVerdict, match=r"models list` did not end in time.*\nRaise --timeout"):
        examine(place.launcher("never_lists_models"), timeout=3)


@pytest.mark.parametrize(
    "printed",
    [
        "jan 0.8.4-97",
        "jan 0.9.0 is available; run `jan update`\njan 0.8.4-97",
        "Jan update 0.9.0\n\njan 0.8.4-97\r\n",
        "jan 0.8.4-97\njan 0.9.0 is out",
        "jan 0.8.4-97 (update available: 0.9.0)",
    ],
)
def test_the_version_is_the_binarys_own_and_not_an_offer(printed):
    assert own_version(printed) == "0.8.4-97"


def test_the_facts_come_from_the_binary(place):
    facts = examine(place.launcher("healthy"))

    assert facts.version.endswith("-reference")
    assert (facts.config_file, facts.protocol_version) == ("home/.jan/config.toml", 1)
    assert "turn/start" in facts.rpc_schema["requests"]
    assert "output" in facts.stream_json_schema["properties"]


def test_a_configuration_outside_the_sandbox_is_never_set(place):
    with pytest.raises(NoVerdict, match=r"might edit your real configuration\.\n.*--disposable-account"):
        examine(place.launcher("config_elsewhere"))

    assert (place.root / "config-commands").read_text().split() == ["path"]


def test_on_a_disposable_account_each_case_takes_its_provider_out_again(place):
    outcome = place.run("--binary", place.fake("config_elsewhere"), "--disposable-account", *ONE_CASE)

    assert outcome.status == 0, outcome.output
    assert (place.root / "config-commands").read_text().split() == ["path", *["set", "unset"] * 2]


def test_workers_cannot_share_a_disposable_account(place):
    outcome = place.run("--binary", place.fake("config_elsewhere"), "--disposable-account", "-n", "2")

    assert (outcome.status, "-n 0" in outcome.output) == (2, True)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [("./missing", "There is no binary at './missing'"), ("./tmp", "is not a file"), ("./plain", "chmod +rx ./plain")],
)
def test_a_wrong_path_gets_no_verdict(place, name, phrase):
    (place.root / "plain").write_text("#!/bin/sh\n")

    outcome = place.run("--binary", name)

    assert (outcome.status, outcome.output.count(phrase)) == (2, 1), outcome.output
    assert "Traceback" not in outcome.output


def test_the_target_is_the_option_then_jan_bin_then_path_and_never_the_reference(place):
    for name, behaviour in {"given": "segfaults", "named": "fails_to_load", "bin/jan": "lacks_rpc"}.items():
        place.fake(behaviour, name)
    place.fake("healthy", "jan")  # Nobody asked for the one in the current folder.
    place.env |= {"JAN_BIN": "./named", "PATH": str(place.root / "bin")}
    outcomes = [place.run("--binary", "given"), place.run()]
    del place.env["JAN_BIN"]
    outcomes.append(place.run())
    os.remove(place.root / "bin/jan")
    outcomes.append(place.run())

    for outcome, phrase in zip(outcomes, ["signal 11", "libssl", "without the", "none is on PATH"], strict=True):
        assert (outcome.status, phrase in outcome.output) == (2, True), outcome.output


def test_a_jan_with_a_broken_schema_gets_a_report(place):
    outcome = place.run("--binary", place.fake("broken_schema"), "--only", "RPC-SCHEMA-001,RPC-SCHEMA-003")

    assert outcome.status == 1
    assert "not JSON" in failures(outcome)["RPC-SCHEMA-001"]
    assert outcome.requirements["RPC-SCHEMA-003"]["status"] == "untested"
