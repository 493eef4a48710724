"""Word histories. Where two meet in the search, a fork remembers the loser, and n-best lists are read from those."""

import heapq
from typing import Any

import numpy as np
from numba import njit

from neuro2text.ngram.compiled import inlined

# A word node has an item. A fork has item -1, and continues with `previous`, or with `other` for a `loss`.
NODE = np.dtype([("previous", "i4"), ("item", "i4"), ("other", "i4"), ("loss", "f4")])
NO_WORDS = 0  # the node where every history starts


@inlined
def _extend_key(key: int, text_id: int) -> int:
    return (key ^ (key >> 29)) * 6364136223846793005 + text_id


@njit(cache=True, nogil=True)
def best_items(nodes: np.ndarray, last: int) -> np.ndarray:
    items = []
    while last != NO_WORDS:
        if nodes[last].item >= 0:
            items.append(nodes[last].item)
        last = nodes[last].previous
    return np.array(items[::-1], np.int32)


@njit(cache=True, nogil=True)
def shared_items(nodes: np.ndarray, lasts: np.ndarray, text_ids: np.ndarray) -> np.ndarray:
    """The words that all of these histories begin with."""
    shared = best_items(nodes, lasts[0])
    for last in lasts[1:]:
        items, count = best_items(nodes, last), 0
        while count < min(len(items), len(shared)) and text_ids[items[count]] == text_ids[shared[count]]:
            count += 1
        shared = shared[:count]
    return shared


@njit(cache=True, nogil=True)
def n_best_items(nodes: np.ndarray, last: int, text_ids: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The best distinct word sequences one after another, and how far each scores below the first."""
    tails: list[Any] = [(0, -1)]  # (item, the rest of the sentence), shared between paths
    queue: list[Any] = [(0.0, last, 0, 0)]  # (loss, node, key of the tail, tail)
    visited = {0}
    items, losses = [0][:0], [0.0][:0]
    while queue and len(losses) < count:
        loss, index, key, tail = heapq.heappop(queue)
        while _extend_key(key + 1, index) not in visited:  # a costlier way to the same words is no use
            visited.add(_extend_key(key + 1, index))
            node = nodes[index]
            if index == NO_WORDS:
                losses.append(loss)
                while tail > 0:
                    item, tail = tails[tail]
                    items.append(item)
            elif node.item >= 0:
                tails.append((np.int64(node.item), tail))
                key, tail = _extend_key(key, text_ids[node.item]), len(tails) - 1
            else:
                heapq.heappush(queue, (loss + node.loss, np.int64(node.other), key, tail))
            index = np.int64(node.previous)
    return np.array(items, np.int32), np.array(losses)
