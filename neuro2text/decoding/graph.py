"""The pronunciation tree composed with the n-gram: built arc by arc where the search goes, and kept between trials.

A state is an n-gram context and a node of the tree. Its look-ahead is the probability, in that context, of all the
words below the node. Arcs carry the change in look-ahead, so that along a word they add up to its score. Once no
word below a node is listed for the context, the arc leads to the shorter context's state: this is the back-off,
taken as early as it is certain, and it lets hypotheses merge in the middle of a word.
"""

from typing import NamedTuple

import numpy as np

from neuro2text.decoding.primitives import Record, rough_log, rough_power, sort_pairs
from neuro2text.decoding.tree import TRUNK
from neuro2text.decoding.vocabulary import END_ITEM, Spellings
from neuro2text.ngram.compiled import inlined
from neuro2text.ngram.model import ROOT, Ngram, context_after

STATE = np.dtype(
    [
        ("slot", "i4"),  # where the search last put this state
        ("first_arc", "i4"),  # one arc for each of the node's children; -1 until the first is needed
        ("node", "i4"),
        ("context", "i4"),
        ("shorter", "i4"),  # the state to back off to; -1 in the empty context
        ("shift", "f4"),  # added to the weights of the arcs taken over from there
        ("look_ahead", "f4"),
        ("first_word", "i4"),  # the context's own words below the node, in `words`
        ("end_word", "i4"),
        ("token", "i4"),  # between words: the last one spoken
        ("chained", "i4"),  # between words: the next state in its hash bucket
    ]
)
# Until an arc that ends a word is followed, its target is UNFOLLOWED - the word's n-gram entry.
ARC = np.dtype([("weight", "f4"), ("target", "i4")])
UNMADE, EXTERNAL, UNFOLLOWED = -1, -2, -3  # EXTERNAL: a word that the external model has yet to score
STATES, ARCS, WORDS = range(3)
BUCKETS = 1 << 16


class Graph(NamedTuple):
    ngram: Ngram
    spellings: Spellings
    is_external: bool  # contexts and word scores come from a model that compiled code cannot call
    states: Record
    arcs: Record
    words: np.ndarray  # int64: an item's rank << 32 | its n-gram entry; sorted within each context
    used: np.ndarray  # how many of those three are in use
    buckets: np.ndarray  # a hash table of the states between words


def new_graph(ngram: Ngram, spellings: Spellings, is_external: bool, room: int) -> Graph:
    states, arcs, words = np.empty(room, STATE), np.empty(8 * room, ARC), np.empty(8 * room, np.int64)
    return Graph(
        ngram, spellings, is_external, states, arcs, words, np.zeros(3, np.int64), np.full(BUCKETS, -1, np.int32)
    )


@inlined
def word_start(graph: Graph, context: int, token: int) -> int:
    """The state between words; -1 if the graph is full."""
    bucket = (context * 40503 + token) & (BUCKETS - 1)
    index = graph.buckets[bucket]
    while index >= 0:
        if graph.states[index].context == context and graph.states[index].token == token:
            return index
        index = graph.states[index].chained
    if graph.used[STATES] == len(graph.states):
        return -1
    index = _add_state(graph, TRUNK, context, -1, 0.0, 0.0, 0, 0)
    graph.states[index].token, graph.states[index].chained = token, graph.buckets[bucket]
    graph.buckets[bucket] = index
    return index


@inlined
def follow_word(graph: Graph, arc: Record, leaf: Record) -> bool:
    """Finds the state after a word; false if the graph is full."""
    context = UNFOLLOWED - arc.target if graph.is_external else context_after(graph.ngram, UNFOLLOWED - arc.target)
    target = word_start(graph, ROOT if leaf.first_child == END_ITEM else context, leaf.token)
    if target >= 0:
        arc.target = target
    return target >= 0


@inlined
def make_arc(graph: Graph, wanted: int, child: int) -> bool:
    """Makes a state's arc to its node's child number `child`, shortest context first; false if the graph is full."""
    index = wanted
    while True:
        state = graph.states[index]
        if state.first_arc < 0 and not _open(graph, state):
            return False
        if state.shorter >= 0 and not has_arc(graph, graph.states[state.shorter], child):
            index = state.shorter
            continue
        if graph.used[STATES] == len(graph.states):
            return False
        _make_own_arc(graph, state, child)
        if index == wanted:
            return True
        index = wanted


@inlined
def has_arc(graph: Graph, state: Record, child: int) -> bool:
    return state.first_arc >= 0 and graph.arcs[np.uint32(state.first_arc + child)].target != UNMADE


@inlined
def _add_state(
    graph: Graph, node: int, context: int, shorter: int, shift: float, look_ahead: float, first: int, end: int
) -> int:
    index = graph.used[STATES]
    graph.used[STATES] += 1
    state = graph.states[index]
    state.slot, state.first_arc, state.node, state.context, state.shorter = 0, -1, node, context, shorter
    state.shift, state.look_ahead, state.first_word, state.end_word = shift, look_ahead, first, end
    return index


@inlined
def _open(graph: Graph, state: Record) -> bool:
    first = graph.used[ARCS]
    end = first + graph.spellings.tree[state.node].children
    if end > len(graph.arcs) or (state.node == TRUNK and not _link_word_start(graph, state)):
        return False
    for place in range(np.uint32(first), np.uint32(end)):
        graph.arcs[place].weight, graph.arcs[place].target = 0, UNMADE
    state.first_arc, graph.used[ARCS] = first, end
    return True


@inlined
def _link_word_start(graph: Graph, state: Record) -> bool:
    """Gives a state between words its back-off, and lists the words of its context."""
    ngram, spellings, context = graph.ngram, graph.spellings, state.context
    if context == ROOT and state.token == spellings.boundary:
        return True
    has_words = state.token == spellings.boundary and not graph.is_external
    below = context_after(ngram, ngram.suffix[context]) if has_words else ROOT if graph.is_external else context
    state.shorter = word_start(graph, below, spellings.boundary)
    if state.shorter < 0 or not has_words:
        return state.shorter >= 0
    first = end = graph.used[WORDS]
    if first + 3 * len(spellings.rank) > len(graph.words):
        return False
    for entry in range(np.uint32(ngram.first_child[context]), np.uint32(ngram.first_child[context + 1])):
        word = np.uint32(ngram.word[entry])
        for item in range(np.uint32(spellings.first_item[word]), np.uint32(spellings.first_item[word + 1])):
            graph.words[end] = np.int64(spellings.rank[item]) << 32 | np.int64(entry)
            end += 1
    sort_pairs(graph.words[first:end], len(spellings.rank), graph.words[end:])
    state.shift, state.first_word, state.end_word, graph.used[WORDS] = ngram.backoff[context], first, end, end
    return True


@inlined
def _make_own_arc(graph: Graph, state: Record, child: int) -> None:
    spellings, arc = graph.spellings, graph.arcs[state.first_arc + child]
    index = spellings.tree[state.node].first_child + child
    node = spellings.tree[index]
    if state.shorter < 0:
        arc.weight = node.look_ahead - state.look_ahead
        if node.mask:
            arc.target = _add_state(graph, index, ROOT, -1, 0.0, node.look_ahead, 0, 0)
        else:
            arc.target = UNFOLLOWED - (spellings.lm_word[node.first_child] + 1)
        return
    inherited = graph.arcs[graph.states[state.shorter].first_arc + child]
    arc.weight, arc.target = inherited.weight + state.shift, inherited.target
    backed_off = state.look_ahead + arc.weight
    if graph.is_external:
        is_word = node.mask == 0
        arc.target = EXTERNAL if is_word else _add_state(graph, index, state.context, arc.target, 0.0, backed_off, 0, 0)
        return

    first, length = np.int64(state.first_word), np.int64(state.end_word - state.first_word)
    while length > 0:  # a binary search without branches, which would be mispredicted
        is_below = graph.words[np.uint32(first + (length >> 1))] >> 32 < node.first_rank
        first += is_below * ((length >> 1) + 1)
        length = (length - is_below) >> 1
    end, mass = first, rough_power(backed_off)
    log_prob = np.float32(0)
    while end < state.end_word and graph.words[np.uint32(end)] >> 32 < node.end_rank:
        word = graph.words[np.uint32(end)]
        log_prob = graph.ngram.log_prob[np.uint32(word)] + spellings.log_prob_by_rank[np.uint32(word >> 32)]
        mass += rough_power(log_prob)
        end += 1
    if end > first and node.mask:
        look_ahead = rough_log(mass)
        arc.target = _add_state(
            graph, index, state.context, arc.target, backed_off - look_ahead, look_ahead, first, end
        )
        arc.weight = look_ahead - state.look_ahead
    elif end > first:
        arc.weight, arc.target = log_prob - state.look_ahead, UNFOLLOWED - np.int32(graph.words[first])
