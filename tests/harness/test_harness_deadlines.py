"""The brake on hangs that no basic covers."""

from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.transcript.framing import MIB


def hang(deadlines, times):
    """The deadlines that this many hangs in a row cost."""
    allowed = []
    for _ in range(times):
        allowed.append(deadlines.seconds())
        deadlines.hung(allowed[-1])
    return allowed


def test_the_first_hangs_get_the_whole_timeout_and_can_fail_a_rule():
    deadlines = Deadlines(10)

    assert hang(deadlines, 5) == [10, 10, 10, 2, 2]
    assert not deadlines.exhausted


def test_a_hang_in_each_of_a_workers_250_cases_costs_under_two_minutes():
    deadlines = Deadlines(10)

    assert sum(hang(deadlines, 250)) < 120
    assert deadlines.exhausted


def test_a_slow_binary_and_a_slow_case_keep_more_time():
    deadlines = Deadlines(10)
    hang(deadlines, 3)

    deadlines.answered(1)
    assert deadlines.seconds() == 5
    deadlines.slow_case = True
    assert deadlines.seconds() == 10


def test_patience_comes_back_when_the_hangs_stop():
    deadlines = Deadlines(10)
    hang(deadlines, 50)

    for _ in range(200):
        deadlines.answered(0.01)

    assert (deadlines.exhausted, deadlines.seconds()) == (False, 2)


def test_megabytes_of_input_get_more_time():
    assert Deadlines(10).seconds(16 * MIB) == 26
