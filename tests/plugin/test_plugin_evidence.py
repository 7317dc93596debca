"""Exit 0 needs a result from every selected case, and exit 1 needs evidence from the binary."""

import pytest
from harness_tools import Place
from plugin_tools import TOKENS, cases, failing, passing, plain_pytest, statuses, with_reference, write

on_demand = pytest.mark.on_demand

CONFTEST = """
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if item.name == "test_deselected_by_a_plugin"])
    items[:] = [item for item in items if item.name not in ("test_dropped", "test_deselected_by_a_plugin")]
    for item in items:
        if item.name == "test_marked_skipif_by_a_plugin":
            item.add_marker(pytest.mark.skipif(True, reason="no"))

def pytest_pyfunc_call(pyfuncitem):
    return pyfuncitem.name == "test_never_called" or None

@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        yield
    except AssertionError:
        if item.name != "test_failure_swallowed":
            raise
    if item.name == "test_failed_by_a_plugin":
        pytest.fail("a plugin's opinion")

@pytest.fixture(autouse=True)
def meddle(request):
    name = request.node.name
    if name == "test_skipped_by_a_fixture":
        pytest.skip("not today")
    if name == "test_fixture_raises":
        raise KeyError("database")
    assert name != "test_fixture_asserts"
    yield
    assert name != "test_teardown_raises"
"""
OWN_ENDINGS = """
import sys, threading, anyio

@requirement("RPC-TURN-005")
async def test_skips_itself(jan):
    pytest.skip("needs macOS")

@pytest.mark.skipif(True, reason="needs macOS")
@requirement("RPC-TURN-005")
async def test_own_skipif(jan): ...

@pytest.mark.skip
@requirement("RPC-TURN-005")
async def test_marked_skip(jan): ...

@pytest.mark.xfail(run=False)
@requirement("RPC-TURN-005")
async def test_marked_not_to_run(jan): ...

@requirement("RPC-TURN-005")
async def test_calls_xfail(rpc):
    pytest.xfail("later")

@requirement("RPC-TURN-005")
async def test_calls_sys_exit(rpc):
    sys.exit(0)

@requirement("RPC-TURN-005")
async def test_calls_fail(rpc):
    pytest.fail(f"it answered {await rpc.fence()}")

@pytest.mark.timeout(0.2, func_only=True)
@requirement("RPC-TURN-005")
async def test_timed_out(rpc):
    await anyio.sleep_forever()

@pytest.mark.timeout(0.2, method="thread", func_only=True)
@requirement("RPC-TURN-005")
async def test_timed_out_by_a_thread(rpc):
    await anyio.sleep_forever()

@pytest.mark.timeout(0.2, func_only=True)
@requirement("RPC-TURN-005")
def test_timed_out_in_plain_code(rpc):
    threading.Event().wait()

@pytest.mark.xfail
"""
MEDDLED_WITH = {
    "dropped": "interrupted",
    "deselected_by_a_plugin": "interrupted",
    "marked_skipif_by_a_plugin": "interrupted",
    "never_called": "interrupted",
    "skipped_by_a_fixture": "interrupted",
    "failed_by_a_plugin": "error",
    "fixture_raises": "error",
    "fixture_asserts": "error",
    "teardown_raises": "error",
    "left_alone": "pass",
}
EXPECTED = MEDDLED_WITH | {
    "skips_itself": "platform",
    "own_skipif": "platform",
    "marked_skip": "interrupted",
    "marked_not_to_run": "interrupted",
    "calls_xfail": "interrupted",
    "calls_sys_exit": "error",
    "calls_fail": "fail",
    "timed_out": "error",
    "timed_out_by_a_thread": "error",
    "timed_out_in_plain_code": "error",
    "marked_xfail": "fail",
    "failure_swallowed": "fail",
}


@pytest.fixture(scope="module")
def meddled(tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("meddled"))
    write(place, "conftest.py", CONFTEST)
    parts = [OWN_ENDINGS.rstrip(), failing("marked_xfail"), failing("failure_swallowed"), failing("left_out_by_k")]
    write(place, "test_own.py", *parts, *map(passing, MEDDLED_WITH))
    outcome = with_reference(place, "-k", "not left_out_by_k", plugins=["pytest_timeout"])
    place.assert_nothing_is_left()
    return outcome


@pytest.mark.parametrize("name", EXPECTED)
def test_a_result_says_what_happened_whatever_pytest_was_told(meddled, name):
    case = cases(meddled)[name]

    assert case["status"] == EXPECTED[name], case["reason"]
    assert bool(case["failures"]) == (case["status"] == "fail")
    assert bool(case["reason"]) == (case["status"] not in ("pass", "fail"))


def test_only_the_users_own_filter_leaves_a_case_out(meddled):
    assert (meddled.status, statuses(meddled).keys()) == (2, EXPECTED.keys())
    assert meddled.report["run"]["pytest_args"][-4:] == ["-k", "not left_out_by_k", "-p", "pytest_timeout"]


@pytest.mark.parametrize(
    ("args", "conftest"),
    [
        (["--setup-only"], ""),
        ([], "def pytest_runtest_setup(item):\n    pytest.skip('all')\n"),
        ([], "def pytest_runtest_teardown(item):\n    pytest.exit('enough', 0)\n"),
        pytest.param(["--setup-plan"], "", marks=on_demand),
        pytest.param(["-x"], "", marks=on_demand),
        pytest.param(["--maxfail=1", "-k", "second or third"], "", marks=on_demand),
        pytest.param(["--stepwise"], "", marks=on_demand),
        pytest.param([], "def pytest_runtestloop():\n    return True\n", marks=on_demand),
        pytest.param([], "def pytest_collection_modifyitems(items):\n    items.clear()\n", marks=on_demand),
        pytest.param(["--setup-only"], "def pytest_sessionfinish():\n    pytest.exit('fine', 0)\n", marks=on_demand),
    ],
)
def test_a_run_that_is_emptied_or_cut_short_has_no_verdict(place, args, conftest):
    write(place, "conftest.py", conftest)
    write(place, "test_own.py", passing("first"), failing("second"), passing("third"))

    outcome = with_reference(place, *args)

    assert (outcome.status, statuses(outcome)["third"]) == (2, "interrupted"), outcome.output
    assert not outcome.report["gate"]["passed"]


@on_demand
def test_the_command_has_no_verdict_with_setup_only(place):
    outcome = place.run(
        "--reference", "--fault", "reset-allowed-during-turn", "--only", "RPC-BUSY-001", "--", "--setup-only"
    )

    assert (outcome.status, outcome.report["gate"]["passed"]) == (2, False)


@pytest.mark.parametrize(
    ("first_line", "args", "phrase"),
    [
        ("pytest.importorskip('absent')", [], "skipped as a whole"),
        pytest.param("import absent", ["--continue-on-collection-errors"], "could not be collected", marks=on_demand),
        pytest.param("import absent", ["-p", "xdist.plugin", "-n", "1"], "could not be collected", marks=on_demand),
    ],
)
def test_a_file_of_cases_that_was_not_collected_leaves_no_verdict(place, first_line, args, phrase):
    write(place, "test_a.py", first_line, failing("hidden"))
    write(place, "test_b.py", passing("seen"))
    place.env["JAN_BIN"] = str(place.fake("healthy"))

    outcome = plain_pytest(place, *args)

    assert (outcome.status, phrase in outcome.output) == (2, True), outcome.output


@on_demand
def test_python_without_assertions_is_refused(place):
    place.env["PYTHONOPTIMIZE"] = "1"

    outcome = place.run("--reference", "--only", TOKENS)

    assert (outcome.status, "removes the checks" in outcome.output) == (2, True), outcome.output


def test_a_new_error_kind_passes_and_is_listed(place):
    case = "test_a_plain_turn_is_well_formed"

    outcome = place.run("--binary", place.fake("adds_an_error_kind"), "--only", case)

    assert (outcome.status, outcome.requirements["RPC-ERROR-007"]["status"]) == (0, "pass"), outcome.output
    assert outcome.report["run"]["new_in_build"]["error kinds"] == ["unknown_method"]


def test_last_failed_hides_cases_so_it_has_no_verdict(place):
    write(place, "test_own.py", passing("mended"), failing("hidden"))
    (place.root / ".pytest_cache/v/cache").mkdir(parents=True)
    (place.root / ".pytest_cache/v/cache/lastfailed").write_text('{"test_own.py::test_mended": true}')

    outcome = with_reference(place, "--lf")

    assert (outcome.status, "1 passed" in outcome.output, "--jan-failed" in outcome.output) == (2, True, True)


def test_a_run_in_which_every_case_skips_itself_checked_nothing(place):
    write(place, "test_own.py", OWN_ENDINGS, passing("other"))

    outcome = with_reference(place, "-k", "skips_itself")

    assert (outcome.status, statuses(outcome)) == (2, {"skips_itself": "platform"})


def test_a_failing_test_with_no_requirement_is_named_and_fails_the_gate(place):
    write(place, "mine/test_own.py", passing("case"), "def test_unmarked():\n    assert 1 == 2\n")

    outcome = place.run("--reference", "-n", "0", "--", "mine", "-k", "test_own")

    assert (outcome.status, outcome.report["gate"]["passed"]) == (1, False)
    assert "test_unmarked has no @requirement, and failed" in outcome.output
    assert "assert 1 == 2" in outcome.output


ASYNC_FIXTURES = """
@pytest.fixture
async def session(rpc):
    yield await rpc.start_session()

@pytest.fixture
async def turn(session, model):
    model.reply("hello")
    return await session.run_turn("hi")

@requirement("RPC-TURN-005")
async def test_fixtures(turn):
    assert turn.text == "hello"

class TestInAClass:
    @pytest.fixture
    async def remembered(self, turn):
        self.turn = turn

    @requirement("RPC-TURN-005")
    async def test_method(self, remembered):
        assert self.turn.text == "hello"

async def test_not_a_case():
    pass
"""


@pytest.mark.parametrize(("plugin", "name"), [("pytest_asyncio.plugin", "asyncio"), ("anyio.pytest_plugin", "anyio")])
def test_cases_work_beside_an_async_plugin_in_auto_mode(place, plugin, name):
    (place.root / "pytest.ini").write_text(f"[pytest]\n{name}_mode = auto\n")
    write(place, "test_own.py", ASYNC_FIXTURES, passing("plain"), f"@pytest.mark.{name}", passing("marked"))
    place.env["JAN_BIN"] = str(place.fake("healthy"))

    outcome = plain_pytest(place, plugins=[plugin])

    outcome.out = place.root / "reports/latest"
    assert (outcome.status, "5 passed in" in outcome.output) == (0, True), outcome.output
    assert [case["id"].rpartition("::test_")[2] for case in outcome.report["cases"]] == [
        "method",
        "fixtures",
        "marked",
        "plain",
    ]
