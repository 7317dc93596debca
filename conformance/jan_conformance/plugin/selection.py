"""Which of the collected cases run, and in what order."""

from __future__ import annotations

import difflib
import fnmatch
import traceback
from pathlib import Path

import pytest

from jan_conformance import text
from jan_conformance.harness.outcomes import NoVerdict
from jan_conformance.plugin import has_options
from jan_conformance.plugin.locations import CASES, is_suite_file
from jan_conformance.plugin.marker import Marked, marked
from jan_conformance.plugin.messages import Plan
from jan_conformance.plugin.settings import BadUsage, Settings
from jan_conformance.results import IN_ANOTHER_SHARD, CaseResult, without_parameters
from jan_conformance.spec.catalogue import Catalogue, UnknownRequirement, catalogue

NO_CASE = "The selection holds no case."
_BY_QUICK = "left out by the quick profile"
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
    return not is_suite_file(item.path)


def _names_cases(pattern: str) -> bool:
    return "::" in pattern or pattern.lower().endswith(".py")


def _matches(pattern: str, id_: str) -> bool:
    """By the whole id, the id without its parameters, the file or a glob, in any letter case."""
    pattern, id_ = pattern.lower(), id_.lower()
    names = (id_, without_parameters(id_), id_.partition("::")[0])
    return any(fnmatch.fnmatchcase(name, pattern.replace("[", "[[]")) for name in names)


class Selection:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._cases: dict[pytest.Item, Marked] = {}
        self._left_out: dict[pytest.Item, str] = {}
        self._collection_error: str | None = None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if mark := marked(item):
            self._cases[item] = mark

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and not self._collection_error:
            self._collection_error = f"{report.nodeid or 'The cases'} could not be collected:\n{report.longrepr}"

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
        if self._collection_error:
            raise NoVerdict(self._collection_error)
        try:
            rules = catalogue().extended(rule for mark in self._cases.values() for rule in mark.requirements)
            named_rules = self._choose(settings, rules)
        except (UnknownRequirement, ValueError) as error:
            raise BadUsage(f"{error}{f' (--only has read {settings.scope})' if settings.scope else ''}") from None
        if not self._selected():
            raise BadUsage(_why_empty(settings))
        self._config.hook.pytest_deselected(items=[item for item in items if item in self._left_out])
        items[:] = self._in_order([item for item in items if item not in self._left_out], settings.profile)
        remaining = set(items)
        return Plan(
            [self._planned(item, dropped=item not in remaining) for item in self._cases],
            [rule for rule in rules if rule.id not in catalogue()],
            named_rules,
            self._uncollected(),
        )

    def _selected(self) -> list[pytest.Item]:
        return [item for item in self._cases if item not in self._left_out]

    def _keep(self, kept: set[pytest.Item], reason: str) -> None:
        self._left_out.update({item: reason for item in self._selected() if item not in kept})

    def _choose(self, settings: Settings, rules: Catalogue) -> list[str]:
        """Returns the rules that `--only` names, by their ids or by their cases."""
        for folder in settings.cases:
            if not any(item.path.resolve().is_relative_to(Path(folder).resolve()) for item in self._cases):
                raise BadUsage(f"--cases {folder} holds no case: no test_*.py there has a test with @requirement.")
        ids = {item: case_id(item) for item in self._cases}
        wanted = {rule.id for each in settings.only if not _names_cases(each) for rule in rules.matching(each)}
        named = {item for pattern in filter(_names_cases, settings.only) for item in _named(pattern, ids)}
        if settings.only:
            by_rule = {item for item, mark in self._cases.items() if not wanted.isdisjoint(mark.ids)}
            self._keep(by_rule | named, "left out by --only")
        if settings.failed is not None:
            if missing := sorted({*settings.failed} - {*ids.values()}):
                raise BadUsage(f"--failed names cases that were not collected: {text.some(missing, 3)}. Add --cases.")
            self._keep({item for item in ids if ids[item] in settings.failed}, "left out by --failed")
        if settings.replay:
            self._keep({item for item in ids if ids[item] == settings.replay["case"]}, "left out by --replay")
        elif settings.profile == "quick" and settings.failed is None:
            self._keep(self._quick(wanted) | named, _BY_QUICK)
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
                (by_basics if mark.basic else covered).update(rules)
        return kept

    def _in_order(self, items: list[pytest.Item], profile: str) -> list[pytest.Item]:
        """Basics first, so that a broken one is known early; long cases spread out, so that workers end together."""
        basics = [item for item in items if item in self._cases and self._cases[item].basic]
        long = [item for item in items if item in self._cases and self._cases[item].generated]
        moved = {*basics, *long}
        rest = [item for item in items if item not in moved]
        if profile == "deep":
            # Deep generation leaves the process larger for good, and a heavy case after it would add to that.
            return basics + rest + long
        for number, item in reversed(list(enumerate(long))):
            rest.insert(number * (len(items) - len(moved)) // len(long), item)
        return basics + rest

    def _planned(self, item: pytest.Item, dropped: bool) -> CaseResult:
        left_out = self._left_out.get(item)
        reason = "a pytest plugin dropped it from the run" if dropped else "pytest ended without running it"
        return CaseResult(
            case_id(item),
            self._cases[item].ids,
            "deselected" if left_out else "interrupted",
            reason=left_out or reason,
            own=_is_own(item),
            in_profile=left_out != _BY_QUICK,
        )

    def _uncollected(self) -> list[str]:
        """The suite's files that pytest did not visit, or in which it was asked for single tests."""
        visited = {item.path.name for item in self._cases if not _is_own(item)}
        in_part = {Path(arg.partition("::")[0]).name for arg in self._config.args if "::" in arg}
        return sorted({path.name for path in CASES.glob("test_*.py")} - (visited - in_part))


def _named(pattern: str, ids: dict[pytest.Item, str]) -> list[pytest.Item]:
    if found := [item for item, id_ in ids.items() if _matches(pattern, id_)]:
        return found
    nearest = difflib.get_close_matches(pattern, ids.values(), n=1, cutoff=0)
    raise UnknownRequirement("; the nearest is ".join([f"no case matches {pattern!r}", *nearest]))


def _why_empty(settings: Settings) -> str:
    if settings.replay:
        return f"{settings.replay_file} is an example for {settings.replay['case']}, which is not selected."
    rules = [catalogue()[name] for name in settings.only if name in catalogue()]
    return " ".join([NO_CASE, *(f"{rule.id} is untestable: {rule.untestable}" for rule in rules if rule.untestable)])
