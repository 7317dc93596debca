"""Faults that each aim at one rule, variants that break none, and older builds, laid over the runtime from outside.

Each is a function in one of this package's modules. Its name, with dashes, is the fault's name, its docstring is the
summary, and its decorator says which rule it is aimed at and where it hooks in (see `seams`).
"""

from __future__ import annotations

import os
import sys

from .. import Failure, jsonio
from .registry import FAULTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..options import Options
    from .registry import Fault

_FOLDER = os.path.dirname(__file__)


def _modules() -> list[str]:
    return sorted(name[:-3] for name in os.listdir(_FOLDER) if name.endswith(".py") and not name.startswith("_"))


def _defines(module: str, name: str) -> bool:
    with open(os.path.join(_FOLDER, f"{module}.py"), "rb") as file:
        return os.fsencode(f"\ndef {name.replace('-', '_')}(") in file.read()


def everything() -> list[Fault]:
    for module in _modules():
        __import__(module, globals(), level=1)
    return sorted(FAULTS.values(), key=lambda fault: (fault.kind, fault.requirement or "", fault.name))


def find(name: str) -> Fault:
    """Imports only the module that holds the fault, since a run starts hundreds of processes."""
    for module in _modules():
        if name not in FAULTS and _defines(module, name):
            __import__(module, globals(), level=1)
    if name not in FAULTS:
        from difflib import get_close_matches

        nearest = get_close_matches(name, [fault.name for fault in everything()], n=1, cutoff=0)[0]
        raise Failure(f"no fault or variant is named '{name}'; the nearest is '{nearest}'")
    return FAULTS[name]


def install(names: str) -> None:
    for fault in [find(name) for name in dict.fromkeys(name.strip() for name in names.split(","))]:
        if fault.applies_to(sys.argv[1:]):
            fault.install()


def print_list(options: Options) -> None:
    faults = everything()
    if "json" in options:
        print(jsonio.pretty([fault.describe() for fault in faults]))
        return
    width = max(len(fault.name) for fault in faults)
    for fault in faults:
        print(f"{fault.name:{width}}  {fault.kind:7}  {fault.requirement or fault.settles or '':18}  {fault.summary}")
