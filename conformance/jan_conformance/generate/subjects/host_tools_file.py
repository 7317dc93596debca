"""Host-tool declarations through `jan cli agent run --host-tools`, where each set costs a process."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jan_conformance.generate.oracle import declarations as oracle
from jan_conformance.generate.oracle.declarations import LIMITS, MAPPING, Flaw, advertised
from jan_conformance.generate.strategies.declarations import flawed_sets, valid_sets
from jan_conformance.generate.strategies.draw import distinct, values_of
from jan_conformance.generate.subjects import tool_sets
from jan_conformance.generate.subjects.tool_sets import ORDINARY_SIZE, echoed, host_names, schemas_sent
from jan_conformance.generate.trial import Subject, Trial
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.stream import Run
from jan_conformance.spec.schemas import dig

_FLAWS = ("reserved name", "duplicate name", "unknown key", "parameters is string", "unknown capability")


class HostToolsFile(Subject):
    """An example is the list in the file."""

    kinds = ("set: plain names", "set: mapped names", *(f"flaw: {flaw}" for flaw in _FLAWS))

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        for mapped in (False, True):
            yield from distinct(values_of(valid_sets(mapped)), max(count * 3 // 8, 1), seed, self.admits)
        for flaw in _FLAWS[: max(count // 4, 1)]:
            yield from distinct(values_of(flawed_sets(flaw)), max(count // 20, 1), seed, self.admits)

    def admits(self, example: Any) -> bool:
        return oracle.predictable(example)

    def describe(self, example: Any) -> str:
        return f"--host-tools with these tools:{tool_sets.listing(example)}"

    def shortcuts(self, example: Any) -> Iterator[Any]:
        return tool_sets.simpler_sets(example)

    async def run(self, trial: Trial, example: Any) -> None:
        entries = oracle.expand(example)
        if flaws := oracle.flaws(entries):
            await _flawed(trial, entries, flaws[0])
        else:
            await _valid(trial, entries)


async def _valid(trial: Trial, entries: list[Any]) -> None:
    # Here the docs do promise that any name is accepted. What it is mapped to, they do not say.
    mapped = oracle.silent_rule(entries)
    trial.kinds[f"set: {'mapped' if mapped else 'plain'} names"] += 1
    padded = any(name != name.strip() for name in oracle.names(entries))
    large = len(entries) > ORDINARY_SIZE
    trial.rule = MAPPING if padded else LIMITS if large else "SJ-CALL-011" if mapped else "SJ-INIT-006"
    run = await Run.start(trial.lab, tools=entries)
    init = await run.init()
    await run.succeeded()
    await run.exit_status()
    names, schemas = sorted(map(advertised, oracle.names(entries))), schemas_sent(entries)
    specs, request, rule = echoed(init.get("tool_specs"), entries), trial.lab.model.last, mapped or "SJ-INIT-006"
    specified = sorted(name for name in specs for _ in specs[name])
    offered = {str(tool["name"]): tool["parameters"] for tool in request.tools}
    comparisons = (
        (rule, "the tools in `tool_specs`", specified, names),
        (
            rule,
            "`parameters` in `tool_specs`",
            {name: dig(*specs.get(name, [0])[:1], "parameters") for name in schemas},
            schemas,
        ),
        (mapped or "SJ-INIT-005", "the tools offered to the model", request.tool_names, init.get("tools")),
        (rule, "the host tools offered to the model", host_names(request.tool_names), names),
        (rule, "`parameters` at the model", {name: offered.get(name) for name in schemas}, schemas),
    )
    for comparison in comparisons:
        if not trial.equal(*comparison):
            return


async def _flawed(trial: Trial, entries: list[Any], flaw: Flaw) -> None:
    trial.kinds[f"flaw: {flaw.kind}"] += 1
    trial.rule = rule = "SJ-RESULT-008"
    control = await (await Run.start(trial.lab, tools=oracle.repaired(entries, flaw))).ended()
    if not control.get("is_error"):
        run = await Run.start(trial.lab, tools=entries)
        result = await run.ended()
        refused = run.order() == ["result"] and dig(result, "error", "code") == "setup_error"
        got = f"{brief(run.order(), 80)}, ending in {brief(result)}"
        trial.check(rule, refused, "a result with setup_error and nothing else", got)
