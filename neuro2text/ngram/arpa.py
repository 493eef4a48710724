"""ARPA files of any order, pruned or not, plain or compressed."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit
from xopen import xopen

from neuro2text.errors import reading
from neuro2text.io.output import output_file
from neuro2text.io.progress import progress
from neuro2text.io.text_files import read_blocks
from neuro2text.ngram.model import END, SPECIAL_WORDS, Ngram, backed_off_score, link_suffixes

IMPOSSIBLE = -99.0
LINES_AT_A_TIME = 500_000
_HEADING = re.compile(r"\n[ \t]*\\(data\\|end\\|\d+-grams:)", re.IGNORECASE)


class _Order(NamedTuple):
    words: np.ndarray  # (n-grams, n)
    log_prob: np.ndarray
    backoff: np.ndarray


def read_arpa(path: Path) -> tuple[list[str], Ngram]:
    declared: dict[int, int] = {}
    parts: dict[int, list[_Order]] = {}
    ids = {word: index for index, word in enumerate(SPECIAL_WORDS)}
    heading = ""
    with reading(path, "an ARPA file"):
        for heading, text in progress(_sections(path), "reading n-grams", unit=" blocks"):
            if heading == "data\\":
                declared |= {int(n): int(count) for n, count in re.findall(r"(?i)ngram\s+(\d+)\s*=\s*(\d+)", text)}
            elif heading.endswith("-grams:"):
                n = int(heading.partition("-")[0])
                parts.setdefault(n, []).append(_parse(text, n, ids))
        if not declared:
            raise ValueError("it has no \\data\\ section")
        orders = [_join(parts.pop(n, []), n) for n in range(1, max(declared) + 1)]
        for n, order in enumerate(orders, 1):
            if len(order.words) != declared.get(n):
                raise ValueError(f"it announces {declared.get(n, 0)} {n}-grams and holds {len(order.words)}")
        if heading != "end\\":
            raise ValueError("it stops before \\end\\")
        if END not in orders[0].words:
            raise ValueError("it has no </s>")
        unlisted = np.setdiff1d(np.arange(len(SPECIAL_WORDS), dtype=np.int32), orders[0].words)
        orders[0] = _join([orders[0], _placeholders(unlisted[:, None], IMPOSSIBLE)], 1)
        return list(ids), _build_trie(_without_empty_top(orders))


def _sections(path: Path) -> Iterator[tuple[str, str]]:
    """Yields (heading, some of the lines under it)."""
    heading = ""
    for block in read_blocks(path):
        continued, *rest = _HEADING.split("\n" + block) if "\\" in block else [block]
        yield heading, continued
        for name, text in zip(rest[::2], rest[1::2], strict=True):
            heading = name.lower()
            yield heading, text


def _parse(text: str, n: int, ids: dict[str, int]) -> _Order:
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
    lines = lines.filter(pc.not_equal(lines, ""))
    rows = pc.ascii_split_whitespace(lines)
    fields, starts, widths = rows.flatten(), rows.offsets.to_numpy()[:-1], np.diff(rows.offsets.to_numpy())
    if len(wrong := np.flatnonzero((widths != n + 1) & (widths != n + 2))):
        raise ValueError(f"{lines[wrong[0]].as_py()!r} is not a {n}-gram line")
    log_prob = fields.take(starts).cast(pa.float32()).to_numpy().clip(min=IMPOSSIBLE)
    backoff = np.zeros(len(starts), np.float32)
    backoff[widths == n + 2] = fields.take(starts[widths == n + 2] + n + 1).cast(pa.float32()).to_numpy()
    backoff = backoff.clip(min=IMPOSSIBLE)
    if len(wrong := np.flatnonzero(~(log_prob <= 1e-3) | ~(backoff < -IMPOSSIBLE))):
        raise ValueError(f"{lines[wrong[0]].as_py()!r} does not hold log probabilities")
    encoded = fields.take((starts[:, None] + np.arange(1, n + 1)).ravel()).dictionary_encode()
    words = [word.lower() if word.lower() in SPECIAL_WORDS else word for word in encoded.dictionary.to_pylist()]
    if n > 1 and (strangers := [word for word in words if word not in ids]):
        raise ValueError(f"{strangers[0]!r} is in a {n}-gram and not among the 1-grams")
    numbers = np.array([ids.setdefault(word, len(ids)) for word in words], np.int32)
    return _Order(numbers[encoded.indices.to_numpy()].reshape(-1, n), log_prob, backoff)


def _placeholders(words: np.ndarray, log_prob: float) -> _Order:
    return _Order(words, np.full(len(words), log_prob, np.float32), np.zeros(len(words), np.float32))


def _join(parts: Sequence[_Order], n: int) -> _Order:
    return _Order(*map(np.concatenate, zip(_placeholders(np.zeros((0, n), np.int32), 0), *parts, strict=True)))


def _without_empty_top(orders: list[_Order]) -> list[_Order]:
    return orders if len(orders[-1].words) else _without_empty_top(orders[:-1])


def _build_trie(orders: list[_Order]) -> Ngram:
    keys: list[np.ndarray] = []  # for each order, sorted: the context's place in the order below << 32 | word
    while len(keys) < len(orders):
        n, order = len(keys) + 1, orders[len(keys)]
        contexts, missing = np.zeros(len(order.words), np.int64), np.zeros(len(order.words), bool)
        for known, column in zip(keys, order.words.T, strict=False):
            wanted = contexts << 32 | column
            contexts = np.searchsorted(known, wanted)
            missing |= np.append(known, -1)[contexts] != wanted
        if missing.any():  # pruning tools may drop an n-gram and keep its extensions
            restored = _placeholders(np.unique(order.words[missing, :-1], axis=0), np.nan)
            orders[n - 2] = _join([orders[n - 2], restored], n - 1)
            keys.pop()
            continue
        unsorted = contexts << 32 | order.words[:, -1]
        ranks = np.argsort(unsorted)
        keys.append(unsorted[ranks])
        if not np.diff(keys[-1]).all():
            raise ValueError(f"a {n}-gram is listed twice")
        orders[n - 1] = _Order(*(array[ranks] for array in order))
    sizes = [1, *map(len, keys)]
    children = [np.bincount(level >> 32, minlength=size) for level, size in zip(keys, sizes, strict=False)]
    ngram = Ngram(
        word=np.concatenate([[-1], *(order.words[:, -1] for order in orders)], dtype=np.int32),
        log_prob=np.concatenate([[0], *(order.log_prob for order in orders)], dtype=np.float32),
        suffix=np.zeros(sum(sizes), np.int32),
        backoff=np.concatenate([[0], *(order.backoff for order in orders[:-1])], dtype=np.float32),
        first_child=np.cumsum(np.concatenate([[1], *children]), dtype=np.int32),
    )
    link_suffixes(ngram)
    _score_restored(ngram)
    return ngram.frozen()


@njit(cache=True)
def _score_restored(ngram: Ngram) -> None:
    for context in range(1, len(ngram.backoff)):
        for entry in range(ngram.first_child[context], ngram.first_child[context + 1]):
            if np.isnan(ngram.log_prob[entry]):
                ngram.log_prob[entry] = ngram.backoff[context] + backed_off_score(ngram, context, entry)


def write_arpa(words: Sequence[str], ngram: Ngram, path: Path) -> None:
    bounds, contexts, names = ngram.order_bounds(), ngram.contexts(), pa.array(words)
    orders = range(1, len(bounds) - 1)
    with output_file(path) as draft, xopen(draft, "wt", encoding="utf-8", threads=0) as file:
        file.write("\\data\\\n" + "".join(f"ngram {n}={bounds[n + 1] - bounds[n]}\n" for n in orders))
        for n in progress(orders, "writing n-grams"):
            file.write(f"\n\\{n}-grams:\n")
            for start in range(bounds[n], bounds[n + 1], LINES_AT_A_TIME):
                entries = prefixes = np.arange(start, min(start + LINES_AT_A_TIME, bounds[n + 1]))
                columns: list[pa.Array] = []
                for _ in range(n):
                    columns.insert(0, names.take(ngram.word[prefixes]))
                    prefixes = contexts[prefixes]
                fields = [pa.array(ngram.log_prob[entries]).cast(pa.string())]
                fields.append(pc.binary_join_element_wise(*columns, " "))
                if n < orders[-1]:
                    fields.append(pa.array(ngram.backoff[entries]).cast(pa.string()))
                file.write("\n".join(pc.binary_join_element_wise(*fields, "\t").to_pylist()) + "\n")
        file.write("\n\\end\\\n")
