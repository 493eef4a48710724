"""The lexicon composed with the n-gram, built only where the search goes, and kept from one trial to the next.

A state is an n-gram context and a pronunciation prefix. Its look-ahead is the probability, in that context, of all
the words that start that way. Arcs carry the change in look-ahead, so that along a word they add up to its score.
Once no word under a prefix is listed for the context, the arc leads to the shorter context's state: this is the
back-off, taken as early as it is certain, and it lets hypotheses merge in the middle of a word.
"""

from typing import NamedTuple

import numpy as np

from neuro2text.decoding.vocabulary import END_ITEM, Spellings
from neuro2text.ngram.compiled import inlined, kernel
from neuro2text.ngram.model import ROOT, UNLISTED, Ngram, context_after

STATE = np.dtype(
    [
        ("slot", "i4"),  # where the search last put this state
        ("first_arc", "i4"),  # -1 until expanded
        ("arc_count", "i4"),
        ("depth", "i2"),  # tokens into the word
        ("token", "i2"),  # between words: the last one spoken
        ("context", "i4"),
        ("shorter", "i4"),  # the state to back off to; -1 in the empty context
        ("shift", "f4"),  # added to the weights of the arcs taken over from there
        ("look_ahead", "f4"),
        ("first_word", "i4"),  # the context's own words under this prefix, in `words`
        ("end_word", "i4"),
        ("chained", "i4"),  # the next state in its hash bucket
    ]
)
# An arc with an item ends a word. Until it is followed, its target is -1 - the word's n-gram entry.
ARC = np.dtype([("token", "i4"), ("weight", "f4"), ("target", "i4"), ("item", "i4")])
WORD = np.dtype([("item", "i4"), ("entry", "i4"), ("log_prob", "f4")])
BRANCH = np.dtype([("count", "i4"), ("end", "i4"), ("mass", "f4"), ("seen", "i4")])
STATES, ARCS, WORDS = range(3)
BUCKETS = 1 << 18
PENDING = -(2**31)  # the target of a word that the external model has yet to score
_ONE, _DECADE = 127 * 2**23, 2**23 * np.log2(10)  # as the bits of a float32


class Graph(NamedTuple):
    ngram: Ngram
    spellings: Spellings
    is_external: bool  # contexts and word scores come from a model that compiled code cannot call
    states: np.ndarray
    arcs: np.ndarray
    words: np.ndarray
    used: np.ndarray  # how many of those three are in use
    buckets: np.ndarray  # a hash table of the states between words
    branches: np.ndarray  # scratch: one for each token, and one for words that end


def new_graph(ngram: Ngram, spellings: Spellings, is_external: bool, room: int) -> Graph:
    states, arcs, words = np.empty(room, STATE), np.empty(4 * room, ARC), np.empty(4 * room, WORD)
    buckets, branches = np.full(BUCKETS, -1, np.int32), np.zeros(spellings.end + 2, BRANCH)
    return Graph(ngram, spellings, is_external, states, arcs, words, np.zeros(3, np.int64), buckets, branches)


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
    index = _add_state(graph, context, 0, -1, 0.0, 0.0, 0, 0)
    graph.states[index].token, graph.states[index].chained = token, graph.buckets[bucket]
    graph.buckets[bucket] = index
    return index


@inlined
def follow_word(graph: Graph, arc_index: int) -> bool:
    """Finds the state after a word; false if the graph is full."""
    arc = graph.arcs[arc_index]
    context = -1 - arc.target if graph.is_external else context_after(graph.ngram, -1 - arc.target)
    target = word_start(graph, ROOT if arc.item == END_ITEM else context, arc.token)
    if target >= 0:
        arc.target = target
    return target >= 0


@kernel
def expand(graph: Graph, wanted: int) -> bool:
    """Makes a state's arcs, after those of the states that it backs off to; false if the graph is full."""
    index = wanted
    while graph.states[wanted].first_arc < 0:
        state = graph.states[index]
        if state.depth == 0 and state.shorter < 0 and not _link_word_start(graph, index):
            return False
        if state.shorter >= 0 and graph.states[state.shorter].first_arc < 0:
            index = state.shorter
        elif _make_arcs(graph, index):
            index = wanted
        else:
            return False
    return True


@inlined
def _add_state(
    graph: Graph, context: int, depth: int, shorter: int, shift: float, look_ahead: float, first: int, end: int
) -> int:
    index = graph.used[STATES]
    graph.used[STATES] += 1
    state = graph.states[index]
    state.slot, state.first_arc, state.context, state.depth, state.shorter = 0, -1, context, depth, shorter
    state.shift, state.look_ahead, state.first_word, state.end_word = shift, look_ahead, first, end
    return index


@inlined
def _link_word_start(graph: Graph, index: int) -> bool:
    """Gives a state between words its back-off, and lists the words of its context."""
    state, ngram, spellings = graph.states[index], graph.ngram, graph.spellings
    context, end, shorter = state.context, graph.used[WORDS], -1
    if state.end_word > 0:
        return True
    if state.token != spellings.boundary or (graph.is_external and context != ROOT):  # it has no words of its own
        state.shorter = word_start(graph, ROOT if graph.is_external else context, spellings.boundary)
        return state.shorter >= 0
    if context == ROOT:
        if end + len(spellings.lm_word) > len(graph.words):
            return False
        for item, word in enumerate(spellings.lm_word):
            _set_word(graph, end + item, item, ROOT if word == UNLISTED else word + 1)
        end += len(spellings.lm_word)
    else:
        shorter = word_start(graph, context_after(ngram, ngram.suffix[context]), spellings.boundary)
        if shorter < 0:
            return False
        for entry in range(ngram.first_child[context], ngram.first_child[context + 1]):
            for item in range(spellings.first_item[ngram.word[entry]], spellings.first_item[ngram.word[entry] + 1]):
                if end == len(graph.words):
                    return False
                _set_word(graph, end, item, entry)
                end += 1
    state.shorter, state.shift = shorter, ngram.backoff[context]
    state.first_word, state.end_word, graph.used[WORDS] = graph.used[WORDS], end, end
    return True


@inlined
def _set_word(graph: Graph, place: int, item: int, entry: int) -> None:
    word = graph.words[place]
    word.item, word.entry, word.log_prob = item, entry, graph.ngram.log_prob[entry] + graph.spellings.log_prob[item]


@inlined
def _make_arcs(graph: Graph, index: int) -> bool:
    state, arcs, branches = graph.states[index], graph.arcs, graph.branches
    own, first = state.end_word - state.first_word, graph.used[ARCS]
    inherited = graph.states[state.shorter].arc_count if state.shorter >= 0 else 0
    if (
        graph.used[STATES] + len(branches) > len(graph.states)
        or first + max(own, inherited) > len(arcs)
        or graph.used[WORDS] + own > len(graph.words)
    ):
        return False
    branch_count, end = _sort_words(graph, index), first + inherited
    if state.shorter >= 0:
        source = graph.states[state.shorter].first_arc
        for offset in range(inherited):
            arcs[first + offset] = arcs[source + offset]
            arcs[first + offset].weight += state.shift
    else:
        for seen in range(branch_count):
            if branches[seen].seen != len(branches) - 1:
                arc = arcs[end]
                arc.token, arc.weight, arc.target, arc.item = branches[seen].seen, -np.inf, -1, -1
                end += 1

    is_external = graph.is_external and state.context != ROOT
    for place in range(first, end):
        arc = arcs[place]
        branch = branches[arc.token]
        if arc.item < 0 and (branch.count or is_external):
            backed_off = state.look_ahead + arc.weight
            look_ahead = backed_off if is_external else _rough_log(branch.mass + _rough_power(backed_off))
            own_end = branch.end if branch.count else 0
            arc.target = _add_state(
                graph,
                state.context,
                state.depth + 1,
                arc.target,
                backed_off - look_ahead,
                look_ahead,
                own_end - branch.count,
                own_end,
            )
            arc.weight = look_ahead - state.look_ahead
        elif is_external:
            arc.target = PENDING

    ending = branches[len(branches) - 1]
    for place in range(ending.end - ending.count, ending.end):
        word, at = graph.words[place], first if state.shorter >= 0 else end
        while at < end and arcs[at].item != word.item:
            at += 1
        arc, end = arcs[at], max(end, at + 1)
        arc.token = graph.spellings.tokens[graph.spellings.first_token[word.item] + state.depth]
        arc.weight, arc.target, arc.item = word.log_prob - state.look_ahead, -1 - word.entry, word.item

    for seen in range(branch_count):
        branch = branches[branches[seen].seen]
        branch.count, branch.mass = 0, 0
    state.first_arc, state.arc_count, graph.used[ARCS] = first, end - first, end
    return True


@inlined
def _sort_words(graph: Graph, index: int) -> int:
    """Groups a state's words by their next token, and fills `branches`. Returns how many groups there are."""
    state, words, branches, branch_count = graph.states[index], graph.words, graph.branches, 0
    spare = graph.used[WORDS] - state.first_word
    for place in range(state.first_word, state.end_word):
        token = _branch_of(graph, words[place].item, state.depth)
        if branches[token].count == 0:
            branches[branch_count].seen = token
            branch_count += 1
        branches[token].count += 1
        branches[token].mass += _rough_power(words[place].log_prob)
        words[spare + place] = words[place]
    start = state.first_word
    for seen in range(branch_count):
        branch = branches[branches[seen].seen]
        branch.end = start
        start += branch.count
    for place in range(spare + state.first_word, spare + state.end_word):
        branch = branches[_branch_of(graph, words[place].item, state.depth)]
        words[branch.end] = words[place]
        branch.end += 1
    return branch_count


@inlined
def _branch_of(graph: Graph, item: int, depth: int) -> int:
    position = graph.spellings.first_token[item] + depth
    is_last = position + 1 == graph.spellings.first_token[item + 1]
    return len(graph.branches) - 1 if is_last else graph.spellings.tokens[position]


# Look-ahead cancels along a word, so it can use a float's bits as its logarithm, which is within 6%.
@inlined
def _rough_power(log_prob: float) -> float:
    return np.int32(min(max(log_prob, -30.0), 30.0) * _DECADE + _ONE).view(np.float32)


@inlined
def _rough_log(mass: float) -> float:
    return (np.float32(mass).view(np.int32) - _ONE) / _DECADE
