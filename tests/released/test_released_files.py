"""A report, a baseline and a saved example that the release wrote open whole, and still do their jobs."""

import shutil
import tomllib

from released_tools import FILES, report_in, statuses, suite

REPORT, BASELINE, EXAMPLE = FILES / "report.json", FILES / "baseline.toml", FILES / "example.json"
THREE_CALLS = "test_rpc_interrupt.py::test_an_interrupt_withdraws_every_pending_call[3]"
ONLY_THREE_CALLS = ["--only", "RPC-INTERRUPT-003", "--", "-k", THREE_CALLS.partition("::")[2]]

EDITED_BASELINE = f"""\
# Our host never has more than two calls pending.
[[known]]
requirement = "rpc-interrupt-003"
case = "{THREE_CALLS.partition("[")[0]}"
reason = 'Only the first "two" are withdrawn'
expires = 2999-06-30

[[known]]
requirement = "RPC-TOOLS-011"
reason = "We declare few tools"
expires = "2999-12-31"

[[known]]
requirement = "RPC-SUBAGENT-007"
reason = "Jan adds four tools"
"""


def holds(new, old):
    """Whether `new` is `old`, but for added fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def entries(baseline):
    return tomllib.loads(baseline.read_text(encoding="utf-8"))["known"]


def test_the_report_opens_whole(tmp_path):
    """It is the one shard of its run, so `merge` reads it and writes it again."""
    suite(tmp_path, "merge", REPORT, "--out", "merged")
    old, new = report_in(FILES), report_in(tmp_path / "merged")
    for key in ("verdict", "notice", "target", "schemas"):
        assert holds(new[key], old[key]), key
    assert holds(new["run"], {**old["run"], "shard": None})
    cases = {case["id"]: case for case in new["cases"]}
    assert [case["id"] for case in old["cases"] if not holds(cases[case["id"]], case)] == []
    assert statuses(old).items() <= statuses(new).items()
    assert [entry["reason"] for entry in new["baseline"]] == [entry["reason"] for entry in entries(BASELINE)]
    assert [path.read_bytes() for path in (tmp_path / "merged/examples").iterdir()] == [EXAMPLE.read_bytes()]
    page = (tmp_path / "merged/report.html").read_text(encoding="utf-8")
    for part in ("item/tool_request_cancelled", "45 with only a name", "--replay", "Failed on the reference runtime"):
        assert part in page


def test_the_report_compares_with_a_run_of_today(tmp_path):
    suite(tmp_path, "run", "--reference", "--out", "today", *ONLY_THREE_CALLS)
    suite(tmp_path, "compare", REPORT, REPORT)
    assert "RPC-INTERRUPT-003" in suite(tmp_path, "compare", "today", REPORT, "--format", "text", status=1)
    assert "RPC-INTERRUPT-003" in suite(tmp_path, "compare", "today", FILES, "--format", "markdown", status=1)


def test_a_baseline_is_written_from_the_report(tmp_path):
    suite(tmp_path, "baseline", REPORT, "--out", "new.toml")
    assert {entry["requirement"] for entry in entries(tmp_path / "new.toml")} == {"RPC-TOOLS-011", "RPC-INTERRUPT-003"}


def test_updating_the_baseline_loses_no_entry(tmp_path):
    shutil.copy(BASELINE, tmp_path / "known.toml")
    suite(tmp_path, "baseline", REPORT, "--out", "known.toml")
    updated = entries(tmp_path / "known.toml")
    assert [old for old in entries(BASELINE) if not any(holds(new, old) for new in updated)] == []


def test_the_baseline_excuses_its_failure(tmp_path):
    fault = ["--reference", "--fault", "third-call-not-cancelled"]
    suite(tmp_path, "run", *fault, "--baseline", BASELINE, *ONLY_THREE_CALLS)
    report = report_in(tmp_path / "reports/latest")
    assert (report["verdict"], statuses(report)["RPC-INTERRUPT-003"]) == ("not-conformant", "fail")
    assert holds(report["baseline"], entries(BASELINE))
    assert [entry["case"] for entry in report["baseline"] if entry["state"] == "used"] == [THREE_CALLS]


def test_a_baseline_written_by_hand_keeps_its_meaning(tmp_path):
    (tmp_path / "known.toml").write_text(EDITED_BASELINE, encoding="utf-16")
    suite(tmp_path, "merge", REPORT, "--out", "merged", "--gate", "documented", "--baseline", "known.toml")
    interrupt, tools, retired = report_in(tmp_path / "merged")["baseline"]
    assert holds(interrupt, {"reason": 'Only the first "two" are withdrawn', "expires": "2999-06-30", "state": "used"})
    assert holds(tools, {"reason": "We declare few tools", "expires": "2999-12-31", "state": "used"})
    assert retired["requirement"] == "RPC-SUBAGENT-007"


def test_the_example_fails_on_its_fault_and_passes_without(tmp_path):
    suite(tmp_path, "run", "--reference", "--fault", "late-unknown-key-ignored", "--replay", EXAMPLE, status=1)
    assert statuses(report_in(tmp_path / "reports/latest"))["RPC-TOOLS-011"] == "fail"
    suite(tmp_path, "run", "--reference", "--replay", EXAMPLE, "--out", "clean")
    assert sum(case["examples"] for case in report_in(tmp_path / "clean")["cases"]) == 1
