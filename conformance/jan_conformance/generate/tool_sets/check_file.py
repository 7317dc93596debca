"""Host-tool declarations through `jan cli agent run --host-tools`, where each set costs a process."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jan_conformance.generate.draw import distinct, values_of
from jan_conformance.generate.property import Property, PropertyRun, first_entry
from jan_conformance.generate.tool_sets import common, oracle
from jan_conformance.generate.tool_sets.common import ORDINARY_SIZE, echoed, host_names, schemas_sent
from jan_conformance.generate.tool_sets.oracle import LIMITS, MAPPING, Flaw
from jan_conformance.generate.tool_sets.strategy import flawed_sets, valid_sets
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.stream import Run
from jan_conformance.spec.schemas import dig
from jan_conformance.spec.tool_names import advertised

_FLAWS = ("reserved name", "duplicate name", "unknown key", "parameters is string", "unknown capability")


class HostToolsFile(Property):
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
        return f"--host-tools with these tools:{common.listing(example)}"

    def shortcuts(self, example: Any) -> Iterator[Any]:
        return common.simpler_sets(example)

    async def check(self, run: PropertyRun, example: Any) -> None:
        entries = oracle.expand(example)
        if flaws := oracle.flaws(entries):
            await _flawed(run, entries, flaws[0])
        else:
            await _valid(run, entries)


async def _valid(run: PropertyRun, entries: list[Any]) -> None:
    # Here the docs do promise that any name is accepted. What it is mapped to, they do not say.
    mapped = oracle.undocumented_rule(entries)
    run.kinds[f"set: {'mapped' if mapped else 'plain'} names"] += 1
    padded = any(name != name.strip() for name in oracle.names(entries))
    large = len(entries) > ORDINARY_SIZE
    run.rule = MAPPING if padded else LIMITS if large else "SJ-CALL-011" if mapped else "SJ-INIT-006"
    stream = await Run.start(run.lab, tools=entries)
    init = await stream.init()
    await stream.succeeded()
    await stream.exit_status()
    names, schemas = sorted(map(advertised, oracle.names(entries))), schemas_sent(entries)
    specs, request, rule = echoed(init.get("tool_specs"), entries), run.lab.model.last, mapped or "SJ-INIT-006"
    specified = sorted(name for name in specs for _ in specs[name])
    offered = {str(tool["name"]): tool["parameters"] for tool in request.plain_tools}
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
    frames = (*[first_entry([init])] * 2, *[request.entry] * 3)
    for comparison, frame in zip(comparisons, frames, strict=True):
        if not run.equal(*comparison, frame):
            return


async def _flawed(run: PropertyRun, entries: list[Any], flaw: Flaw) -> None:
    run.kinds[f"flaw: {flaw.kind}"] += 1
    run.rule = rule = "SJ-RESULT-008"
    control = await (await Run.start(run.lab, tools=oracle.repaired(entries, flaw))).ended()
    if not control.get("is_error"):
        stream = await Run.start(run.lab, tools=entries)
        result = await stream.ended()
        refused = stream.order() == ["result"] and dig(result, "error", "code") == "setup_error"
        got = f"{brief(stream.order(), 80)}, ending in {brief(result)}"
        run.check(rule, refused, "a result with setup_error and nothing else", got, stream.ending)
