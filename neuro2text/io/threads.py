"""Spreading compiled work over a user's cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

from neuro2text.io.progress import progress

Item = TypeVar("Item")
ITEMS_A_TASK = 8
THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def in_threads(work: Callable[[int], Item], count: int, description: str, threads: int | None = None) -> list[Item]:
    """`work` for each index, in order, with progress."""
    tasks = [range(start, min(start + ITEMS_A_TASK, count)) for start in range(0, count, ITEMS_A_TASK)]
    done: list[Item] = []
    with ThreadPoolExecutor(threads or THREADS) as pool, progress(None, description, total=count) as bar:
        for results in pool.map(lambda task: [work(index) for index in task], tasks):
            done += results
            bar.update(len(results))
    return done
