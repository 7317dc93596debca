"""Files that users keep. `format-1.json`, a part of a real run, and `baseline-1.toml` are never regenerated."""

import json
import shutil
from pathlib import Path

from report_samples import command, rule_of, written

from jan_conformance.report import baseline, document
from jan_conformance.report.model import KnownFailure
from jan_conformance.spec.catalogue import catalogue

REPORT, BASELINE = (Path(__file__).with_name(name) for name in ("format-1.json", "baseline-1.toml"))
PROGRAMS = "test_generated_programs.py::test_every_reply_is_the_predicted_one"


def holds(new, old):
    """Whether `new` is `old`, but for added fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_report_of_format_1_is_read_whole():
    result = document.load(REPORT)
    assert (result.verdict, result.exit_status) == ("not-conformant", 1)
    assert rule_of(result, "RPC-SESSION-022").excused
    assert holds(json.loads(document.dumps(result)), json.loads(REPORT.read_bytes()))


def test_a_report_of_format_1_renders_and_compares(tmp_path):
    page = (written(document.load(REPORT), tmp_path) / "report.html").read_text(encoding="utf-8")
    for part in ("item/tool_request_cancelled", "session/reset A", "--replay", "A fork loses its tools"):
        assert part in page
    assert command("compare", REPORT, tmp_path) == 0


def test_the_first_baselines_keep_their_meaning():
    calls = "test_rpc_interrupt.py::test_an_interrupt_withdraws_every_pending_call[3]"
    assert baseline.load(BASELINE, catalogue()).entries == (
        KnownFailure("RPC-INTERRUPT-003", "Only the first two calls are withdrawn", calls, "2999-06-30", line=6),
        KnownFailure("RPC-SESSION-022", 'A fork loses its tools after "reset"', PROGRAMS, "2999-12-31", line=12),
        KnownFailure("RPC-HANDSHAKE-001", "Fixed since", line=18),
    )


def test_an_old_baseline_is_updated_from_an_old_report(tmp_path, capsys):
    assert command("baseline", REPORT, "--out", shutil.copy(BASELINE, tmp_path)) == 0
    assert capsys.readouterr().out.endswith("1 added, 1 removed, 2 kept\n")
