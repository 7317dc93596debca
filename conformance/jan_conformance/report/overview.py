"""What every format says of a report as a whole: what was tested, the verdict, the gate and the build."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from jan_conformance import text
from jan_conformance.report import examples
from jan_conformance.report.counts import Counts
from jan_conformance.report.model import NO_VERDICT, Report
from jan_conformance.report.status import RECORDED
from jan_conformance.results import Target

PARTIES = {"binary": "the runtime", "client": "the client"}
_NAMES = 100
"""A binary decides how long some lists are."""


class Fact(NamedTuple):
    key: str
    """For formats that have properties."""
    label: str
    value: str


def subject(target: Target) -> str:
    """What was tested, in a few words."""
    if target.kind == "reference":
        faults = f" with {text.some(target.fault.split(','), 3)}" if target.fault else ""
        return f"the reference runtime (not Jan){faults}"
    if target.kind == "client":
        return f"the client {text.line(target.path, 80)}"
    return f"jan {text.line(target.version, 80)}" if target.version else "an unknown runtime"


def _scope(report: Report) -> Counts | None:
    """The rules of `--only @FILE`, by the suite's own cases."""
    if not (score := report.scores.get("scope")):
        return None
    broken = {each.requirement for case in report.cases if not case.own for each in case.failures}
    expected = len(broken & {*report.run.scope_rules} & {rule.id for rule in report.requirements if rule.dispute})
    return Counts(score.passed, score.failed - expected, expected, score.untested)


class Overview:
    """Every text that it gives is printable."""

    def __init__(self, report: Report) -> None:
        self.report, self.notice = report, report.notice
        self.recorded = report.run.kind in RECORDED
        """It judges a program's traffic, and so both ends of the pipe."""
        self.generated = examples.totals(report.cases)
        self.documented = report.scores["documented"]
        self.scope, self.own = _scope(report), report.scores.get("own")

    @property
    def title(self) -> str:
        """Whose verdict it is, in words that hold no text of a binary's."""
        if self.recorded:
            return "Recorded traffic"
        if self.report.run.kind == "client":
            return "Client of Jan Agent"
        return "Reference runtime" if self.notice else "Jan Agent"

    @property
    def subject(self) -> str:
        words, label = subject(self.report.target), self.report.run.label
        words = f"the traffic between a client and {words}" if self.recorded else words
        return f"{words}, labelled {text.line(label, 80)}" if label else words

    @property
    def date(self) -> str:
        return f"{text.line(self.report.run.started[:16]).replace('T', ' ')} UTC"

    @property
    def at_fault(self) -> dict[str, int]:
        """How many documented rules each party broke, for a report in which either can."""
        documented = {rule.id for rule in self.report.requirements if rule.level == "documented"}
        broken = {(each.party, each.requirement) for case in self.report.cases for each in case.failures}
        counts: Counter[str] = Counter(party for party, rule in broken if rule in documented and self.recorded)
        return {name: counts[party] for party, name in PARTIES.items() if counts[party]}

    @property
    def headline(self) -> str:
        """The verdict, or what stands for it in a report that cannot be `conformant`."""
        if self.report.verdict == "incomplete" and self.gate_outcome != "undecided":
            if self.scope:
                return f"{self.scope.passed} of {self.scope.total} in scope passed"
            if self.recorded and self.gate_outcome == "passed":
                return "no documented rule broken"
        return self.report.verdict.replace("-", " ")

    @property
    def verdict_text(self) -> str:
        """What the verdict rests on."""
        report = self.report
        remarks = [f"documented requirements: {self.documented}"]
        remarks += [f"{party} broke {number}" for party, number in self.at_fault.items()]
        if report.incomplete_because and not report.incomplete_because.endswith("went untested"):
            remarks.append(text.line(report.incomplete_because, 300))
        elif report.run.shard:
            remarks.append(f"the run is shard {text.line(report.run.shard)}")
        elif report.run.interrupted:
            remarks.append("the run was interrupted")
        return "; ".join(remarks)

    @property
    def gate_outcome(self) -> str:
        if any(problem.kind in NO_VERDICT for problem in self.report.gate.problems):
            return "undecided"
        return "passed" if self.report.gate.passed else "failed"

    @property
    def gate_text(self) -> str:
        """Why the gate did not pass, and what the baseline excused."""
        report = self.report
        kinds = Counter(problem.kind for problem in report.gate.problems)
        known = sum(rule.excused for rule in report.requirements)
        blocked = [*dict.fromkeys(name for rule in report.requirements for name in rule.excused_blocks)]
        parts = {
            "the run was interrupted": kinds["interrupted"],
            f"the suite broke in {text.count(kinds['error'], 'case')}": kinds["error"],
            "results are missing": kinds["no-result"],
            text.count(kinds["failure"], "failure"): kinds["failure"],
            f"{kinds['blocked']} blocked": kinds["blocked"],
            f"{kinds['not-seen']} not seen": kinds["not-seen"],
            text.count(kinds["baseline"], "baseline problem"): kinds["baseline"],
            f"{text.count(kinds['other-test'], 'failed test')} with no requirement": kinds["other-test"],
            f"{text.count(known, 'known failure')} excused": known,
            f"{text.count(len(blocked), 'blocked rule')} excused: {text.some(blocked, 5)}": len(blocked),
        }
        start = ["no verdict"] if self.gate_outcome == "undecided" else []
        said = ", ".join(part for part, number in parts.items() if number)
        return "; ".join(filter(None, [*start, f"level {report.gate.level}", said]))

    @property
    def other_results(self) -> list[Fact]:
        """The results that stand beside the verdict."""
        facts = []
        if self.scope:
            name, counts = text.line(self.report.run.scope or "", 80), self.scope
            passed = f"{counts.passed} of {text.count(counts.total, 'rule')} passed"
            facts.append(Fact("scope", "Scope", f"{name}: {passed}, {counts.others}"))
        if self.own:
            facts.append(Fact("own", "Own rules", f"{self.own}; your own cases and tools have no part in the verdict"))
        return facts

    @property
    def identity(self) -> list[Fact]:
        """What was tested, when, and with what."""
        target, run = self.report.target, self.report.run
        server = f" (serverInfo {target.server_version[:120]})" if target.server_version else ""
        hypothesis = f", Hypothesis {run.hypothesis_version}" if run.hypothesis_version else ""
        only = f", only {text.some(run.only, 20)}" if run.only and not run.scope else ""
        release = target.release
        facts = [
            Fact("date", "Date", self.date),
            Fact("label", "Label", run.label or ""),
            Fact(
                "version", "Version", target.version[:120] + ("" if target.server_version == target.version else server)
            ),
            Fact(
                "path",
                "Recorded" if target.kind == "recording" else "Command",
                target.path if run.kind != "run" else "",
            ),
            Fact("protocol", "Protocol", "" if target.protocol_version is None else str(target.protocol_version)),
            Fact("sha256", "SHA-256", target.sha256),
            Fact("release", "Release", f"{release.version[:120]}, archive SHA-256 {release.sha256}" if release else ""),
            Fact("manifest", "Manifest", (release.manifest or release.url) if release else ""),
            Fact("suite", "Suite", f"jan-conformance {run.suite_version}{hypothesis}"),
            Fact("profile", "Profile", f"{run.profile}, seed {run.seed}{only}" if run.kind == "run" else ""),
            Fact("platform", "Platform", run.platform),
        ]
        return [fact._replace(value=text.line(fact.value)) for fact in facts if fact.value]

    def build(self, limit: int = _NAMES) -> list[Fact]:
        """What the binary has, lacks and adds, with at most `limit` names in a list."""
        return [Fact(key, label, text.some(names, limit)) for key, label, names in self._build() if names]

    def _build(self) -> Iterator[tuple[str, str, list[str]]]:
        run = self.report.run
        yield "features", "Features present", [name for name, present in run.features.items() if present]
        yield "features_missing", "Features missing", [name for name, present in run.features.items() if not present]
        for kind, names in {"methods": run.methods_without_rules, **run.new_in_build}.items():
            shown = text.line(kind, 40)
            yield f"new_{shown.replace(' ', '_')}", f"New in this build ({shown})", names
        yield "events_never_seen", "Event types never seen", run.events_never_seen

    @property
    def generated_text(self) -> str:
        """How much input was generated, and the kinds that no case reached. Empty if there was none."""
        if not self.generated:
            return ""
        kinds: Counter[str] = Counter()
        for case in self.generated:
            kinds.update(case.example_kinds)
        tried = sum(case.examples for case in self.generated)
        # One example is a replay, which is not meant to reach every kind.
        missed = sorted(kind for kind, number in kinds.items() if not number and tried > 1)
        total = text.count(tried, "example")
        words = f"{total} in {text.count(len(self.generated), 'case')}, of {text.count(len(+kinds), 'kind')}"
        return words + (f"; never reached: {text.some(missed, 5)}" if missed else "")

    @property
    def properties(self) -> dict[str, str]:
        """All of this in pairs, for formats that have properties."""
        run = self.report.run
        pairs = {
            "target": self.subject,
            "verdict": self.report.verdict,
            "verdict_from": self.verdict_text,
            "gate": f"{self.gate_outcome} ({self.gate_text})",
            **{fact.key: fact.value for fact in (*self.other_results, *self.identity, *self.build(20))},
            "suite": text.line(run.suite_version),
            "hypothesis": text.line(run.hypothesis_version or ""),
            **({"profile": text.line(run.profile), "seed": str(run.seed)} if run.kind == "run" else {}),
            "generated": self.generated_text,
        }
        return {key: value for key, value in pairs.items() if value}
