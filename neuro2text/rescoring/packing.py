"""Lays token sequences out for one forward pass: as a tree of shared prefixes, or as a padded batch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch


class Query(NamedTuple):
    """Asks for the probability of `tokens[given:]` after `tokens[:given]`, and then of the sentence's end."""

    tokens: tuple[int, ...]
    given: int
    ends: bool = True

    @property
    def inputs(self) -> tuple[int, ...]:
        """The tokens that the model must read: a leaf, after which nothing is scored, is not among them."""
        return self.tokens if self.ends else self.tokens[:-1]


@dataclass(frozen=True)
class Pack:
    queries: Sequence[Query]
    tokens: torch.Tensor  # (rows, slots)
    paths: list[list[int]]  # each query's inputs, as indices into the flattened slots
    visible: torch.Tensor | None = None  # (slots, slots) for a tree: which slots each one attends to


def tree_packs(queries: Iterable[Query], size: int, span: int) -> Iterator[Pack]:
    """Trees of at most `span` slots, which hold at most `size` slots beyond their first sequence.

    Sorting puts sequences with a common prefix side by side, whichever trials they come from.
    """
    members: list[Query] = []
    paths: list[list[int]] = []
    tokens: list[int] = []
    for query in sorted(queries, key=lambda query: query.inputs):
        shared = _shared_length(members[-1].inputs, query.inputs) if members else 0
        if members and len(tokens) + len(query.inputs) - shared > min(len(paths[0]) + size, span):
            yield _tree(members, tokens, paths)
            members, paths, tokens, shared = [], [], [], 0
        new = range(len(tokens), len(tokens) + len(query.inputs) - shared)
        paths.append([*(paths[-1][:shared] if shared else []), *new])
        tokens += query.inputs[shared:]
        members.append(query)
    if members:
        yield _tree(members, tokens, paths)


def padded_packs(queries: Iterable[Query], size: int) -> Iterator[Pack]:
    """Batches of like lengths and about `size` slots. Padding is on the right, where a causal model never looks."""
    waiting = sorted(queries, key=lambda query: len(query.inputs), reverse=True)
    start = 0
    while start < len(waiting):
        width = len(waiting[start].inputs)
        members = waiting[start : start + max(size // width, 1)]
        rows = [query.inputs + query.inputs[-1:] * (width - len(query.inputs)) for query in members]
        paths = [list(range(row * width, row * width + len(query.inputs))) for row, query in enumerate(members)]
        yield Pack(members, torch.tensor(rows), paths)
        start += len(members)


def _shared_length(first: tuple[int, ...], second: tuple[int, ...]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _tree(queries: list[Query], tokens: list[int], paths: list[list[int]]) -> Pack:
    if len(queries) == 1:  # may be longer than a sliding window, which only the model's own mask knows about
        return Pack(queries, torch.tensor([tokens]), paths)
    on_path = np.zeros((len(tokens), len(tokens)), dtype=bool)
    for path in paths:
        on_path[np.ix_(path, path)] = True
    return Pack(queries, torch.tensor([tokens]), paths, torch.from_numpy(np.tril(on_path)))
