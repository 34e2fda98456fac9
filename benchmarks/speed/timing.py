"""Contenders take turns, a few calls at a time, so that a busy machine slows them all alike."""

import time
from collections.abc import Callable, Mapping

# Does the work once, and waits for it.
Contender = Callable[[], object]


def seconds(contender: Contender) -> float:
    start = time.perf_counter()
    contender()
    return time.perf_counter() - start


def take_turns(contenders: Mapping[str, Contender], rounds: int, calls: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _round in range(rounds):
        for name, contender in contenders.items():
            contender()  # Refills the caches, while the last contender's threads stop spinning.
            times[name] += [seconds(contender) for _call in range(calls)]
    return times
