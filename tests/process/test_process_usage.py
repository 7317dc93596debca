"""Measuring a process: what it holds, whether it idles, and whether it has ended."""

import contextlib
import os
import signal
import subprocess
import sys

import anyio
import pytest

from jan_conformance.process import usage


@contextlib.contextmanager
def behind_a_wrapper(program):
    """A shell that stays the parent of a Python program. Each line on stdin is run, and then acknowledged."""
    loop = f"import os, sys, threading, time\n{program}\nprint(flush=True)\n"
    loop += "for line in sys.stdin: exec(line); print(flush=True)"
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-IS", "-c", loop]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as wrapper:
        try:
            wrapper.stdout.readline()
            yield wrapper
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(wrapper.pid, signal.SIGKILL)


def tell(wrapper, line):
    print(line, file=wrapper.stdin, flush=True)
    wrapper.stdout.readline()


def test_what_a_wrapped_program_takes_is_counted():
    with behind_a_wrapper("") as wrapper:
        before = usage.measure(wrapper.pid)
        tell(wrapper, "os.pipe(); threading.Thread(target=time.sleep, args=[99]).start(); kept = b'x' * 2**25")
        after = usage.measure(wrapper.pid)

    assert (after.descriptors - before.descriptors, after.threads - before.threads) == (2, 1)
    assert after.memory - before.memory > 2**24


@pytest.mark.parametrize(("work", "busy"), [("while True: pass", True), ("time.sleep(99)", False)])
def test_a_loop_in_any_thread_is_busy_and_a_wait_is_not(work, busy):
    with behind_a_wrapper(f"threading.Thread(target=exec, args=[{work!r}, globals()]).start()") as wrapper:
        assert anyio.run(usage.is_busy, wrapper.pid, 120) is busy


def test_a_process_survives_until_it_has_exited_even_if_nobody_reaps_it():
    with behind_a_wrapper("") as wrapper:
        family = [*usage.with_ids([wrapper.pid]), *usage.descendants(wrapper.pid)]
        assert len(anyio.run(usage.survivors, family, 0)) == 2

        wrapper.stdin.close()

        assert anyio.run(usage.survivors, family, 120) == []
