"""When and where a run took place."""

import datetime
import platform
import time

from jan_conformance import __version__
from jan_conformance.results import RunInfo


class Stopwatch:
    def __init__(self) -> None:
        self._started, self._began = datetime.datetime.now(datetime.UTC), time.monotonic()

    def stop(self) -> RunInfo:
        """The facts that every kind of run has, for its command to add to."""
        started, seconds = self._started.isoformat(timespec="seconds"), round(time.monotonic() - self._began, 2)
        where = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
        return RunInfo(__version__, started, seconds, where, profile="default", seed=0, rerun="")
