"""Small compiled helpers that Numba lacks."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from neuro2text.ngram.compiled import inlined, kernel

Record = Any  # one element of a structured array, or such an array: compiled code reads fields as attributes
FEW_KEYS = 12
_ONE, _DECADE = np.float32(127 * 2**23), np.float32(2**23 * np.log2(10))  # as the bits of a float32


def _count_bits(typing_context: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


count_bits: Any = intrinsic(_count_bits)


@inlined
def token_bit(token: int) -> np.uint64:
    """Tokens 64 apart share a bit."""
    return np.uint64(1) << np.uint64(token & 63)


# Look-ahead cancels along a word, so it can use a float's bits as its logarithm, which is within 6%.
@inlined
def rough_power(log_prob: float) -> np.float32:
    return np.int32(min(max(np.float32(log_prob), np.float32(-30)), np.float32(30)) * _DECADE + _ONE).view(np.float32)


@inlined
def rough_log(mass: float) -> np.float32:
    return (np.float32(np.float32(mass).view(np.int32)) - _ONE) / _DECADE


@kernel
def sort_pairs(pairs: np.ndarray, limit: int, spare: np.ndarray) -> None:
    """Sorts int64 `key << 32 | value`, with keys below `limit`, in about linear time. `spare` is twice as long."""
    count = len(pairs)
    if count > FEW_KEYS:  # one bucket for each pair leaves the insertion sort little to do
        scale, ends = (count << 32) // limit, spare[count : 2 * count]
        ends.fill(0)
        for place in range(count):
            spare[place] = pairs[place]
            ends[(pairs[place] >> 32) * scale >> 32] += 1
        for bucket in range(1, count):
            ends[bucket] += ends[bucket - 1]
        for place in range(count - 1, -1, -1):
            bucket = (spare[place] >> 32) * scale >> 32
            ends[bucket] -= 1
            pairs[ends[bucket]] = spare[place]
    for end in range(1, count):
        pair, place = pairs[end], end
        while place > 0 and pairs[place - 1] > pair:
            pairs[place] = pairs[place - 1]
            place -= 1
        pairs[place] = pair
