"""A failure shows the lines of stderr that explain a crash."""

import pytest

from jan_conformance.process.stderr import KEPT_STDERR, SHOWN_LINES, Stderr, excerpt

PANIC = "thread 'main' panicked at src/loop.rs:7:9:\nindex out of bounds\n"


@pytest.mark.parametrize("size", [0, 10, KEPT_STDERR, KEPT_STDERR + 1, 2 * KEPT_STDERR])
def test_a_stream_that_fits_is_kept_whole(size):
    written, kept = "".join(map(str, range(size)))[:size], Stderr()
    for start in range(0, size, 5000):
        kept.add(written[start : start + 5000].encode())

    assert str(kept) == written


@pytest.mark.parametrize(("log_lines", "frames"), [(0, 0), (0, 50_000), (500, 500), (9, 100), (500, 3)])
def test_the_start_the_panic_and_the_end_are_shown(log_lines, frames):
    kept = Stderr()
    kept.add(("first\n" + "log\n" * log_lines + PANIC + "  at frame\n" * frames + "last\n").encode())

    shown = excerpt(str(kept))

    assert (shown.startswith("first\n"), PANIC in shown, shown.endswith("\nlast")) == (True, True, True)
    assert len(shown.splitlines()) <= SHOWN_LINES
