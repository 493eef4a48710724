"""The pronunciation tree. Each item has a leaf of its own, so homophones are unlimited."""

import numpy as np
from numba import njit

from neuro2text.decoding.primitives import count_bits, rough_log, rough_power, sort_pairs, token_bit

# A node's first children are one for each bit of `mask`, in order. Others with the same bit follow by `sibling`.
BRANCH = np.dtype(
    [
        ("mask", "u8"),  # its children's tokens; 0 in a leaf
        ("first_child", "i4"),  # in a leaf, the item
        ("children", "i2"),
        ("token", "i2"),
        ("sibling", "i4"),  # 0 if there is none
        ("first_rank", "i4"),  # the items below it have consecutive ranks
        ("end_rank", "i4"),
        ("look_ahead", "f4"),  # their summed unigram probability, as a base-10 logarithm
    ]
)
TRUNK = 0
MOST_CHILDREN = 2**15 - 1


@njit(cache=True)
def grow_tree(
    tokens: np.ndarray, first_token: np.ndarray, unigrams: np.ndarray, token_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes, and each item's rank. `unigrams` is each item's base-10 score in the empty context."""
    nodes, depths = np.zeros(len(tokens) + 1, BRANCH), np.zeros(len(tokens) + 1, np.int32)
    pairs, spare = np.arange(len(unigrams)), np.empty(2 * len(unigrams), np.int64)  # sort key << 32 | item, by rank
    keys_a_bit = 2 * (token_count // 64 + 1)
    nodes[TRUNK].end_rank, index, count = len(pairs), 0, 1
    while index < count:
        node, depth = nodes[index], depths[index]
        index += 1
        if depth < 0:
            continue
        mask = np.uint64(0)
        for rank in range(node.first_rank, node.end_rank):
            item = pairs[rank] & 0xFFFFFFFF
            token, is_last = tokens[first_token[item] + depth], first_token[item] + depth + 1 == first_token[item + 1]
            pairs[rank] = ((token & 63) * keys_a_bit + 2 * (token >> 6) + is_last) << 32 | item
            mask |= token_bit(token)
        if node.end_rank - node.first_rank > 1:
            sort_pairs(pairs[node.first_rank : node.end_rank], 64 * keys_a_bit, spare)
        node.mask, node.first_child = mask, count
        leading, last, rank = count, -1, node.first_rank
        count += count_bits(mask)
        while rank < node.end_rank:
            key, item = pairs[rank] >> 32, pairs[rank] & 0xFFFFFFFF
            token = tokens[first_token[item] + depth]
            if last >= 0 and token_bit(nodes[last].token) == token_bit(token):
                nodes[last].sibling, last, count = count, count, count + 1
            else:
                last, leading = leading, leading + 1
            child, mass = nodes[last], rough_power(unigrams[item])
            child.token, child.first_rank, child.first_child = token, rank, item
            rank += 1
            while not key & 1 and rank < node.end_rank and pairs[rank] >> 32 == key:
                mass += rough_power(unigrams[pairs[rank] & 0xFFFFFFFF])
                rank += 1
            child.end_rank, child.look_ahead = rank, unigrams[item] if key & 1 else rough_log(mass)
            depths[last] = -1 if key & 1 else depth + 1
        if count - node.first_child > MOST_CHILDREN:
            raise ValueError("over 32,767 words share one pronunciation")
        node.children = count - node.first_child
    ranks = np.empty(len(pairs), np.int32)
    for rank, pair in enumerate(pairs):
        ranks[pair & 0xFFFFFFFF] = rank
    return nodes[:count].copy(), ranks
