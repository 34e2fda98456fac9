"""When the loop saves, and when it stops for a signal. All processes agree on the step."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax

from repjax import hosts

CHECKPOINT_SECONDS = 30.0
# Where saving is slow, checkpoints are spaced out until they take no more than this share of the time.
CHECKPOINT_SHARE = 0.05
# Processes must wait for their devices before they can confer.
_SECONDS_BETWEEN_CONFERRING = 1.0
_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Pace:
    def __init__(self, done: int) -> None:
        self.received = 0  # the signal that has reached this process
        self.stops = False  # whether all have agreed to stop
        self._next_save = time.monotonic() + CHECKPOINT_SECONDS
        self._conferred, self._next_step = (done, time.monotonic()), done + 1

    def is_due(self, step: int, wait: Callable[[], None]) -> bool:
        """Whether to save after this step."""
        if step < self._next_step:
            return False
        steps, now = 1, time.monotonic()
        if jax.process_count() > 1:
            wait()
            (last_step, then), now = self._conferred, time.monotonic()
            steps, self._conferred = int(_SECONDS_BETWEEN_CONFERRING * (step - last_step) / (now - then)), (step, now)
        signals, due, intervals = zip(
            *hosts.gather(lambda: [self.received, now >= self._next_save, steps]), strict=True
        )
        self._next_step, self.stops = step + intervals[0], any(signals)
        self.received = self.received or max(signals)
        return self.stops or due[0]

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._next_save = started + max(CHECKPOINT_SECONDS, (time.monotonic() - started) / CHECKPOINT_SHARE)


@contextlib.contextmanager
def holding_signals(pace: Pace) -> Iterator[None]:
    """SIGTERM and Ctrl-C take their usual course only on leaving, or when Ctrl-C comes again."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    earlier: dict[int, Any] = {
        number: signal.getsignal(number) or signal.SIG_DFL
        for number in _SIGNALS
        if in_main_thread and signal.getsignal(number) != signal.SIG_IGN
    }

    def note(number: int, _: object) -> None:
        pace.received = number
        if number == signal.SIGINT:
            signal.signal(number, earlier[number])

    for number in earlier:
        signal.signal(number, note)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    if pace.received:
        signal.raise_signal(pace.received)
        raise SystemExit(128 + pace.received)
