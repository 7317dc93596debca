"""A small catalogue, and shorthand for the results that a run would hand to the report."""

import argparse
import dataclasses

from jan_conformance.cli import baseline, compare, matrix, merge
from jan_conformance.report import output
from jan_conformance.report.baseline import Baseline, parse
from jan_conformance.report.build import build
from jan_conformance.results import CaseResult, Failure, RunInfo, Target, TraceLine
from jan_conformance.spec.catalogue import Catalogue, Dispute, Requirement

SOURCE = "https://example.org/protocol#turns"
TURN, CALL, TESTED, DISPUTED, OPTIONAL, UNTESTABLE = IDS = (
    "RPC-TURN-001",
    "RPC-CALL-001",
    "RPC-CALL-002",
    "RPC-BUSY-002",
    "SJ-STOP-001",
    "SJ-STOP-002",
)
CATALOGUE = Catalogue(
    [
        Requirement(TURN, "A turn ends with one `turn/completed`.", "documented", SOURCE, aliases=("SJ-TURN-009",)),
        Requirement(CALL, "An interrupt withdraws each pending call.", "documented", SOURCE),
        Requirement(TESTED, "A late answer is refused.", "tested", SOURCE),
        Requirement(DISPUTED, "Tools are locked in a turn.", "advisory", SOURCE, dispute=Dispute("Locked.", "Open.")),
        Requirement(OPTIONAL, "Closing stdin withdraws calls.", "documented", SOURCE, optional="Best effort."),
        Requirement(UNTESTABLE, "Memory is freed.", "documented", SOURCE, untestable="No client can see it."),
    ]
)
RUN = RunInfo(
    "0.1.0", "2026-01-02T03:04:05+00:00", 1.5, "Linux x86_64", "default", 0, "jan-conformance run --binary jan"
)
JAN = Target("binary", "jan", "0.8.4", "ab" * 32, 1, "0.8.4")
REFERENCE = dataclasses.replace(JAN, kind="reference")
TRACE = [
    TraceLine(0.011, "client", "binary", "turn/start", "id=3", '{"id":3,"method":"turn/start"}', skipped=4),
    TraceLine(0.020, "binary", "model", "POST /chat/completions", "2 messages"),
    TraceLine(0.021, "model", "binary", "reply", "3 tool calls"),
    TraceLine(0.084, "client", "binary", "turn/interrupt", "id=5"),
    TraceLine(0.085, "binary", "client", "item/tool_request_cancelled", "host-1 interrupted"),
    TraceLine(0.086, "binary", "client", "turn/completed", "interrupted", '{"method":"turn/co', 90, offending=True),
    TraceLine(0.090, "binary", "binary", "exit", "status 0"),
]
HOSTILE = (
    "<script>document.title='pwned'</script><img src=x onerror=\"document.title='pwned'\"> ]]> --> &amp; ``` "
    "[link](https://example.com) **bold** | \x00\x07\x1b[31m\x9b\r\u202e\u2028\ud800\uffff é日 ##[error]x\n"
    "::error::injected\n</details>\n# heading"
)
FORBIDDEN = "\x00\x07\x1b\x9b\r\u202e\u2028\ud800\uffff"


def failure(rule, origin="case", **fields):
    return Failure(rule, origin, **{"expected": "three cancellations", "got": "only one", "trace": TRACE, **fields})


def case(rule, status="pass", name="main", **fields):
    """A case of `rule`, with the checks and failure that its status implies."""
    implied = {
        "checks": {rule: 1} if status in ("pass", "fail") else {},
        "failures": [failure(rule)] if status == "fail" else [],
    }
    return CaseResult(case_id(rule, name), [rule], status, 0.06, **{**implied, **fields})


def case_id(rule, name="main"):
    return f"test_{rule.lower().replace('-', '_')}.py::test_{name}"


def known(*entries):
    """A baseline. Each entry is an id, or an id and further lines of TOML."""
    rows = ([entry] if isinstance(entry, str) else entry for entry in entries)
    text = "".join(f'[[known]]\nrequirement = "{id_}"\nreason = "Old build"\n{"".join(more)}\n' for id_, *more in rows)
    return parse(text, "known.toml", CATALOGUE)


def report(*cases, gate="documented", baseline=None, strict=False, target=JAN, schemas=None, **run):
    """The report of a run in which each testable rule passes, except as `cases` say."""
    given = {rule for each in cases for rule in each.requirements}
    return build(
        catalogue=CATALOGUE,
        run=dataclasses.replace(RUN, **run),
        target=target,
        schemas=schemas or {},
        cases=[*cases, *(case(rule) for rule in IDS[:-1] if rule not in given)],
        gate=gate,
        baseline=baseline or Baseline(),
        strict_baseline=strict,
    )


def rule_of(result, id_):
    return next(rule for rule in result.requirements if rule.id == id_)


def eventful(words="the turn ended early", **options):
    """A report with a part of every kind, and `words` in each place that a binary can reach."""
    step = TraceLine(0.1, "binary", "client", words, words, words, offending=True)
    example = {"case": case_id(CALL), "input": [words]}
    seen = failure(
        CALL, expected=words, got=words, stderr=words, trace=[*TRACE, step], example=example, example_text=words
    )
    return report(
        case(CALL, "fail", failures=[seen], examples=12, example_kinds={"long name": 9, words: 3}),
        case(TURN, "blocked", reason=words),
        case(TESTED, "fail", failures=[failure(TESTED, got=words)]),
        case(DISPUTED, "fail", failures=[failure(DISPUTED, got=words)]),
        case(OPTIONAL, "not-seen", transcript=words),
        **{
            "target": dataclasses.replace(JAN, version=words, server_version=words + "-nightly"),
            "schemas": {"rpc": {"requests": {words: {}}}, "stream_json": words},
            "methods_without_rules": [words],
            "baseline": known(OPTIONAL[:-1]),
            **options,
        },
    )


def written(result, folder):
    output.write(result, folder)
    return folder


def command(*words):
    """Run one of the report commands, and give its exit status."""
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers()
    for module in (baseline, compare, matrix, merge):
        module.add_arguments(command := commands.add_parser(module.__name__.rpartition(".")[2]))
        command.set_defaults(handler=module.main)
    args = parser.parse_args([str(word) for word in words])
    return args.handler(args)
