"""How long a wait may take. Deadlines exist to catch hangs; no rule is about speed."""

from __future__ import annotations

from collections import deque

from jan_conformance.transcript.framing import MIB

DEFAULT_TIMEOUT = 10.0

# Both in timeouts lost to hangs.
_SHORTENED_FROM = 2.5
_EXHAUSTED_FROM = 5.0
_WAITS_TO_RECOVER = 200


class Deadlines:
    """The deadline for one worker's waits. It shrinks as hangs add up, so that no binary can make a run long.

    After three hangs a wait gets a fifth of the timeout, or more if the binary has lately been slow. Once five timeouts
    are lost, the time is `exhausted`: a wait gets so little that missing it proves nothing.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.slow_case = False
        """The current case is known to wait for long, so it keeps the whole timeout until the time is exhausted."""
        self._lost = 0.0
        self._recent: deque[float] = deque([0.0], maxlen=_WAITS_TO_RECOVER)
        self._since_hang = 0

    @property
    def exhausted(self) -> bool:
        """Too much time has been lost, and the hangs have not stopped."""
        return self._lost >= _EXHAUSTED_FROM * self.timeout and self._since_hang < _WAITS_TO_RECOVER

    def seconds(self, bytes_sent: int = 0) -> float:
        """The time allowed, with a tenth more for each MiB that the process has to read."""
        base = self.timeout
        if self.exhausted:
            base = min(base / 20, max(base / 40, 2 * max(self._recent)))
        elif self._lost >= _SHORTENED_FROM * self.timeout and not self.slow_case:
            base = min(base, max(base / 5, 5 * max(self._recent)))
        return base * (1 + bytes_sent // MIB / 10)

    def answered(self, seconds: float) -> None:
        self._since_hang += 1
        if not self.slow_case:
            self._recent.append(seconds)

    def hung(self, seconds: float) -> None:
        """A wait took this long and brought nothing."""
        self._lost += seconds
        self._since_hang = 0
