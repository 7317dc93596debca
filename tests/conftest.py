import os
import signal

import pytest
from harness_tools import Place


@pytest.fixture(autouse=True, scope="session")
def separate_pytest_caches():
    """Under tox, every pytest that a test starts would share one cache folder."""
    os.environ.pop("TOX_ENV_DIR", None)


def pytest_configure():
    """A background job ignores SIGINT and `nohup` ignores SIGHUP. So would every process that a test signals."""
    for number, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, lambda *_: None)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


@pytest.fixture
def place(tmp_path):
    """Whatever a test runs here must leave no process and no temporary file."""
    place = Place(tmp_path)
    yield place
    place.assert_nothing_is_left()
