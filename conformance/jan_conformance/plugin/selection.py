"""Which of the collected cases run, and in what order."""

from __future__ import annotations

import contextlib
import traceback
from pathlib import Path

import pytest

from jan_conformance import text
from jan_conformance.errors import BadInput
from jan_conformance.judge.basics import BASICS
from jan_conformance.plugin import case_patterns, has_options, own_tools
from jan_conformance.plugin.case_index import CaseIndex
from jan_conformance.plugin.command_line import added_plugins
from jan_conformance.plugin.locations import CASES, OWN_TOOLS, is_suite_file
from jan_conformance.plugin.marker import Marked, marked
from jan_conformance.plugin.messages import Plan
from jan_conformance.plugin.settings import Settings
from jan_conformance.results import IN_ANOTHER_SHARD, CaseResult
from jan_conformance.spec.catalogue import Catalogue, UnknownRequirement, catalogue

NO_CASE = "The selection holds no case."
_BY_QUICK = "left out by the quick profile"
_NOT_DEEP = "only the deep profile runs it"
_SHARE_WITH_LONG_CASES = 0.8
"""The rest of a run is short cases, which the workers can share evenly."""
_USERS_FILTERS = ("_pytest.mark", "_pytest.main")
"""The modules that apply -k, -m and --deselect. What any other drops is still selected, and has no result."""


def case_id(item: pytest.Item) -> str:
    """The same for one of the suite's cases wherever the suite is installed.

    A node id would not do for other cases either: it names no file for one outside pytest's root folder.
    """
    path, roots = item.path, (item.config.rootpath, item.config.invocation_params.dir)
    if is_suite_file(path):
        file = path.name
    else:
        file = next((path.relative_to(root) for root in roots if path.is_relative_to(root)), path).as_posix()
        if "/" not in file and (CASES / file).exists():
            file = f"./{file}"  # A file of the user's may have the name of one of the suite's.
    return f"{file}::{item.nodeid.partition('::')[2]}"


def _is_own(item: pytest.Item) -> bool:
    return item.path.name == OWN_TOOLS.name or not is_suite_file(item.path)


class Selection:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._cases: dict[pytest.Item, Marked] = {}
        self._left_out: dict[pytest.Item, str] = {}
        self._index: CaseIndex | None = None
        self._unimported: dict[str, list[CaseResult]] = {}
        """By file, the cases of those that hold no selected case."""

    def use_index(self, settings: Settings) -> None:
        """Call it before collection, and only under the suite's own pytest configuration."""
        if not _collects_whole_suite(self._config):
            return
        self._index = CaseIndex()
        named: set[str] = set()
        wanted: set[str] = set()
        if settings.replay or settings.failed is not None:
            option = "--replay" if settings.replay else "--failed"
            named.update([settings.replay["case"]] if settings.replay else settings.failed or ())
        elif settings.only:
            every = [id_ for cases in self._index.files.values() for id_ in cases]
            option = "--only"
            for pattern in settings.only:
                with contextlib.suppress(UnknownRequirement):  # It may name a rule of the user's.
                    if case_patterns.names_cases(pattern):
                        named.update(case_patterns.matching(pattern, every))
                    else:
                        wanted.update(rule.id for rule in catalogue().matching(pattern))
        else:
            return
        for file, cases in self._index.files.items():
            if named.isdisjoint(cases) and all(map(wanted.isdisjoint, cases.values())):
                reason = f"left out by {option}"
                self._unimported[file] = [CaseResult(*case, "deselected", reason=reason) for case in cases.items()]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return (collection_path.name in self._unimported and collection_path.parent == CASES) or None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if mark := marked(item):
            self._cases[item] = mark

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
        if next(name for name in modules if not name.startswith(("pluggy", __name__))) in _USERS_FILTERS:
            self._left_out.update((item, "left out by a pytest option") for item in items if item in self._cases)

    def is_conformance_run(self, items: list[pytest.Item]) -> bool:
        """Whether pytest is about to run a case or, given our options, is about to run none for no good reason."""
        if any(item in self._cases for item in items):
            return True
        return has_options(self._config) and (not items or len(self._left_out) < len(self._cases))

    def apply(self, settings: Settings, items: list[pytest.Item]) -> Plan:
        """Take the cases that the options leave out from `items`, and order the rest."""
        self._update_index()
        try:
            rules = catalogue().extended(rule for mark in self._cases.values() for rule in mark.requirements)
            named_rules = self._choose(settings, rules)
        except (UnknownRequirement, ValueError) as error:
            raise BadInput(f"{error}{f' (--only has read {settings.scope})' if settings.scope else ''}") from None
        if not self._selected():
            raise BadInput(_why_empty(settings))
        self._config.hook.pytest_deselected(items=[item for item in items if item in self._left_out])
        items[:] = self._in_order([item for item in items if item not in self._left_out], settings.profile)
        remaining = set(items)
        return Plan(
            [self._planned(item, dropped=item not in remaining) for item in self._cases] + self._indexed(),
            [rule for rule in rules if rule.id not in catalogue()],
            named_rules,
            self._uncollected(),
        )

    def _update_index(self) -> None:
        """Only from a whole collection, in which no plugin or conftest.py of the user's has had a say."""
        if added_plugins(self._config) or not self._config.option.noconftest:
            return
        if self._index and not (self._index.files or self._uncollected()):
            for item, mark in self._cases.items():
                if not _is_own(item):
                    self._index.files.setdefault(item.path.name, {})[case_id(item)] = mark.ids
            self._index.save()

    def _indexed(self) -> list[CaseResult]:
        return [case for cases in self._unimported.values() for case in cases]

    def _selected(self) -> list[pytest.Item]:
        return [item for item in self._cases if item not in self._left_out]

    def _keep(self, kept: set[pytest.Item], reason: str) -> None:
        self._left_out.update({item: reason for item in self._selected() if item not in kept})

    def _choose(self, settings: Settings, rules: Catalogue) -> list[str]:
        """Returns the rules that `--only` names, by their ids or by their cases."""
        for folder in settings.cases:
            if not any(item.path.resolve().is_relative_to(Path(folder).resolve()) for item in self._cases):
                raise BadInput(f"--cases {folder} holds no case: no test_*.py there has a test with @requirement.")
        own_tools.check_selection(settings, rules)
        ids = {item: case_id(item) for item in self._cases}
        every = [*ids.values(), *(case.id for case in self._indexed())]
        patterns = [*filter(case_patterns.names_cases, settings.only)]
        wanted = {rule.id for each in settings.only if each not in patterns for rule in rules.matching(each)}
        matched = {id_ for pattern in patterns for id_ in case_patterns.at_least_one(pattern, every)}
        named = {item for item in ids if ids[item] in matched}
        if settings.only:
            by_rule = {item for item, mark in self._cases.items() if not wanted.isdisjoint(mark.ids)}
            self._keep(by_rule | named, "left out by --only")
        if settings.failed is not None:
            if missing := sorted({*settings.failed} - {*every}):
                raise BadInput(
                    f"--failed names cases that were not collected: {text.some(missing, 3)}. Add --cases or --tools."
                )
            self._keep({item for item in ids if ids[item] in settings.failed}, "left out by --failed")
        if settings.replay:
            self._keep({item for item in ids if ids[item] == settings.replay["case"]}, "left out by --replay")
        elif settings.profile == "quick" and settings.failed is None:
            self._keep(self._quick(wanted) | named, _BY_QUICK)
        if settings.profile != "deep" and settings.failed is None:
            usual = {item for item, mark in self._cases.items() if not mark.deep or mark.ids[0] in wanted}
            self._keep(usual | named, _NOT_DEEP)
        if settings.shard:
            index, count = settings.shard
            order = sorted(
                self._selected(), key=lambda item: (self._cases[item].generated, self._cases[item].heavy, ids[item])
            )
            self._keep(set(order[index - 1 :: count]), IN_ANOTHER_SHARD)
        return sorted(wanted.union(*(self._cases[item].ids for item in named)))

    def _quick(self, wanted: set[str]) -> set[pytest.Item]:
        """One case for each documented or `wanted` rule, a heavy one only if it has no other.

        Also the user's own light cases, and the generated cases, which shorten themselves.
        """
        kept: set[pytest.Item] = set()
        covered: set[str] = set()
        by_basics: set[str] = set()
        for item in sorted(self._selected(), key=lambda item: self._cases[item].heavy):
            mark = self._cases[item]
            rules = {rule.id for rule in mark.requirements if rule.id in wanted or rule.level == "documented"}
            if mark.generated or _is_own(item):
                if not mark.heavy:
                    kept.add(item)
            elif rules - covered - (by_basics if mark.heavy else set()):
                kept.add(item)
                if not mark.basic:
                    covered |= rules
                elif not BASICS[mark.basic].partial:  # A partial one can fail its rule, and never pass it.
                    by_basics |= rules
        return kept

    def _in_order(self, items: list[pytest.Item], profile: str) -> list[pytest.Item]:
        """Basics first, so that a broken one is known early; long cases spread out, so that workers end together."""
        basics = [item for item in items if item in self._cases and self._cases[item].basic]
        marks = ((item, self._cases[item]) for item in items if item in self._cases)
        long = [item for item, mark in marks if (mark.generated or mark.heavy) and not mark.basic]
        last = []
        if profile == "deep":
            # Deep generation leaves the process larger for good, and a heavy case after it would add to that.
            last, long = [item for item in long if self._cases[item].generated], []
        moved = {*basics, *long, *last}
        rest = [item for item in items if item not in moved]
        room = len(rest) * _SHARE_WITH_LONG_CASES
        for number, item in reversed(list(enumerate(long))):
            rest.insert(int(number * room / len(long)), item)
        return basics + rest + last

    def _planned(self, item: pytest.Item, dropped: bool) -> CaseResult:
        left_out = self._left_out.get(item)
        reason = "a pytest plugin dropped it from the run" if dropped else "pytest ended without running it"
        return CaseResult(
            case_id(item),
            self._cases[item].ids,
            "deselected" if left_out else "interrupted",
            reason=left_out or reason,
            own=_is_own(item),
            in_profile=left_out not in (_BY_QUICK, _NOT_DEEP),
        )

    def _uncollected(self) -> list[str]:
        """The suite's files that pytest did not visit, or in which it was asked for single tests."""
        visited = {item.path.name for item in self._cases if not _is_own(item)} | self._unimported.keys()
        in_part = {Path(arg.partition("::")[0]).name for arg in self._config.args if "::" in arg}
        return sorted({path.name for path in CASES.glob("test_*.py")} - (visited - in_part))


def _collects_whole_suite(config: pytest.Config) -> bool:
    """Whether the suite's folder is collected as it stands: no path inside it is named, and no setting changed."""
    inside = [arg for arg in config.args if Path(arg.partition("::")[0]).absolute().is_relative_to(CASES)]
    return inside == [str(CASES)] and not config.option.override_ini


def _why_empty(settings: Settings) -> str:
    if settings.replay:
        return f"{settings.replay_file} is an example for {settings.replay['case']}, which is not selected."
    rules = [catalogue()[name] for name in settings.only if name in catalogue()]
    return " ".join([NO_CASE, *(f"{rule.id} is untestable: {rule.untestable}" for rule in rules if rule.untestable)])
