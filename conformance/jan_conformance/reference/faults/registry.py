"""The decorators that declare faults, variants and older builds."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias

    from ..jsonio import Object
    from .seams import Hook, Seam

    Declaration: TypeAlias = Callable[[Hook], Hook]

FAULTS: dict[str, Fault] = {}
_SPARED = {"RPC": ["cli", "agent", "run"], "SJ": ["cli", "agent", "rpc"]}


class Fault:
    """A change to the runtime: a `fault`, a `rare` one (only generated input finds it), a `variant` or a `build`."""

    def __init__(
        self,
        kind: str,
        seams: tuple[Seam, ...],
        requirement: str | None = None,
        also: str = "",
        hangs: bool = False,
        known_bug: bool = False,
        settles: str | None = None,
        everywhere: bool = False,
        cases: str = "",
    ) -> None:
        self.kind = kind
        self.seams = seams
        self.requirement = requirement
        # Ids or globs of the other rules that cannot hold once this change is made.
        self.also = also.split()
        # It shows only as a missed deadline.
        self.hangs = hangs
        self.known_bug = known_bug
        self.settles = settles
        self.everywhere = everywhere
        # What to give `--only`, if the cases that catch it are not the scripted ones of its rule.
        self.cases = cases

    def __call__(self, hook: Hook) -> Hook:
        self.hook = hook
        self.name = hook.__name__.replace("_", "-")
        self.summary = hook.__doc__ or ""
        if FAULTS.setdefault(self.name, self) is not self:
            raise ValueError(f"two faults are named {self.name}")
        return hook

    def applies_to(self, arguments: list[str]) -> bool:
        """A fault aimed at one transport's rule spares the other transport, though they share their code."""
        spared = _SPARED.get((self.requirement or "").partition("-")[0])
        return self.everywhere or arguments[:3] != spared

    def install(self) -> None:
        """With no seam, the function makes the change itself."""
        if not self.seams:
            self.hook()
        for seam in self.seams:
            seam(self.hook)

    def describe(self) -> Object:
        fields = ("name", "kind", "requirement", "also", "hangs", "known_bug", "settles", "summary")
        return {field: getattr(self, field) for field in fields}


def fault(
    requirement: str, *seams: Seam, also: str = "", hangs: bool = False, everywhere: bool = False, cases: str = ""
) -> Declaration:
    return Fault("fault", seams, requirement, also, hangs, everywhere=everywhere, cases=cases)


def known_bug(
    requirement: str, *seams: Seam, also: str = "", hangs: bool = False, everywhere: bool = False, cases: str = ""
) -> Declaration:
    """A fault that some agent runtime has shipped."""
    return Fault("fault", seams, requirement, also, hangs, known_bug=True, everywhere=everywhere, cases=cases)


def rare(requirement: str, *seams: Seam, also: str = "") -> Declaration:
    """A fault whose trigger nobody would think to script."""
    return Fault("rare", seams, requirement, also)


def variant(*seams: Seam, also: str = "", settles: str | None = None) -> Declaration:
    """A change that Jan's docs allow. It `settles` a disputed rule if it does what the docs say."""
    return Fault("variant", seams, also=also, settles=settles)


def build(also: str = "") -> Declaration:
    """An older build of Jan."""
    return Fault("build", (), also=also)
