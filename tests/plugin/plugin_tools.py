"""Cases of a user's own, and the shortest way to run them."""

import re
import shlex
import sys
import textwrap

from support import COMMAND

TOKENS = "test_basics.py::test_basic[tokens]"
"""One short case, with a turn."""
IMPORTS = "import pytest\nfrom jan_conformance.api import *\n"
HEALTHY = """
@requirement("RPC-TURN-005")
async def test_{name}(rpc, model):
    model.reply("hello")
    turn = await (await rpc.start_session()).run_turn("hi")
    assert turn.text == "{expected}"
"""


def passing(name):
    return HEALTHY.format(name=name, expected="hello")


def failing(name):
    return HEALTHY.format(name=name, expected="goodbye")


def write(place, name, *parts):
    path = place.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(IMPORTS + "".join(map(textwrap.dedent, parts)))


def plain_pytest(place, *args, plugins=()):
    """Loading every installed plugin takes longer than the cases."""
    place.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    loaded = [word for name in ("jan_conformance.plugin", *plugins) for word in ("-p", name)]
    return place.pytest(*loaded, "--basetemp=basetemp", *args)


def with_reference(place, *args, plugins=()):
    return plain_pytest(place, "--jan-reference", f"--jan-out={place.out}", *args, plugins=plugins)


def cases(outcome):
    """Each selected case, by its function's name."""
    return {
        case["id"].partition("::test_")[2]: case for case in outcome.report["cases"] if case["status"] != "deselected"
    }


def statuses(outcome):
    return {name: case["status"] for name, case in cases(outcome).items()}


def paste_rerun(place, outcome):
    """Run the first `rerun` line that was printed."""
    program, *words = shlex.split(re.search(r"(?m)^ +rerun +(.*)", outcome.output)[1])
    again = place.finish(
        place.start(*(COMMAND if program == "jan-conformance" else [sys.executable, "-m", program]), *words)
    )
    again.out = outcome.out / "rerun"
    return again


def old_report(place, folder=None):
    path = (folder or place.out) / "report.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('{"generator": "jan-conformance", "verdict": "conformant"}')
    return path
