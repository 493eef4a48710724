"""The compiled CTC beam search over the graph: best path, frame by frame, and resumable at any frame."""

from typing import NamedTuple

import numpy as np

from neuro2text.decoding.graph import EXTERNAL, Graph, follow_word, has_arc, make_arc, word_start
from neuro2text.decoding.lattice import NO_WORDS
from neuro2text.decoding.primitives import Record, count_bits, token_bit
from neuro2text.decoding.tree import TRUNK
from neuro2text.ngram.compiled import inlined, kernel

# `blank` is the best path that ends in a blank, and `spoken` the best that ends in `token`.
HYPOTHESIS = np.dtype(
    [
        ("mask", "u8"),  # the tokens that can come next
        *[("state", "i4"), ("token", "i4"), ("blank", "f4"), ("spoken", "f4")],
        *[("blank_node", "i4"), ("spoken_node", "i4")],
    ]
)
STATUS = np.dtype(
    [
        ("offset", "f8"),  # what has been taken off every score, to keep them small
        *[
            (name, "f4")
            for name in ("lm_scale", "word_bonus", "token_bonus", "blank_penalty", "boundary_penalty", "beam")
        ],
        *[(name, "i4") for name in ("most_active", "keeps_forks", "start_context")],
        *[(name, "i4") for name in ("frame", "side", "active", "best_place", "nodes", "requests", "is_finished")],
    ],
    align=True,
)
DONE, GRAPH_FULL, BEAM_FULL, NEEDS_SCORES, NOT_A_NUMBER = range(5)
LOWEST_LOG_PROB = np.float32(-1000)  # keeps some path alive whatever the input
MISSING_BOUNDARY = -3.0  # the score of a last word that no SIL follows
MISSING_TOKEN = -10.0  # the score of each token that a cut-off word lacks
SLACK = np.float32(0.5)  # when `most_active` narrows the beam, the next frame may still be this much wider
WORD_START = np.float32(1.2)  # about the least that a word's first token costs in look-ahead
LEVELS, BINS = 32, 64
NEVER, ZERO = np.float32(-np.inf), np.float32(0)


class Beam(NamedTuple):
    status: np.ndarray  # one STATUS
    hypotheses: np.ndarray  # (2, room): side `status.side` is read, and the other is written
    movers: np.ndarray  # (room, 2): the place and history of each hypothesis that may take a new token
    nodes: np.ndarray
    requests: np.ndarray  # (n, 3): state, arc and item of each word that the external model must score
    row: np.ndarray  # (tokens + 1,) the current frame
    masks: np.ndarray  # (LEVELS,) the tokens that score within each fraction of the beam of the loudest
    histogram: np.ndarray  # (BINS,)


@kernel
def advance(graph: Graph, beam: Beam, log_probs: np.ndarray, is_last: bool) -> int:
    """Searches from `status.frame` on. After any result but DONE, the frame that stopped can be run again."""
    status, row, spellings = beam.status[0], beam.row, graph.spellings
    if status.active == 0:
        first = beam.hypotheses[0, 0]
        first.state = word_start(graph, status.start_context, spellings.boundary)
        if first.state < 0:
            return GRAPH_FULL
        first.mask, first.token = (
            spellings.tree[TRUNK].mask,
            spellings.blank if spellings.boundary < 0 else spellings.boundary,
        )
        first.blank, first.spoken, first.blank_node, first.spoken_node = 0, NEVER, NO_WORDS, NO_WORDS
        status.active, status.nodes = 1, 1
    while status.frame < len(log_probs) or (is_last and not status.is_finished):
        if status.frame < len(log_probs):
            scores, is_number = log_probs[status.frame], True
            for token in range(len(scores)):
                row[token] = scores[token] if scores[token] > LOWEST_LOG_PROB else LOWEST_LOG_PROB
                is_number &= scores[token] < -LOWEST_LOG_PROB
            if not is_number:
                return NOT_A_NUMBER
            row[spellings.blank] -= status.blank_penalty
            row[spellings.boundary] -= status.boundary_penalty  # with no SIL, this is the end's place
            row[spellings.end] = NEVER
        else:
            _closing_row(graph, beam, status.frame == len(log_probs))
        result = _step(graph, beam)
        if result != DONE:
            return result
        status.frame += 1
        status.is_finished = row[spellings.end] == 0
    return DONE


@inlined
def _closing_row(graph: Graph, beam: Beam, is_first: bool) -> None:
    """Frames after the input: one for a missing SIL, any that it takes to finish a word, and the sentence's end."""
    status, spellings, row = beam.status[0], graph.spellings, beam.row
    active = beam.hypotheses[status.side, : status.active]
    row.fill(NEVER)
    if is_first:
        row[spellings.blank] = 0
        if spellings.boundary >= 0:
            row[spellings.boundary] = MISSING_BOUNDARY
        return
    for hypothesis in active:
        if graph.states[hypothesis.state].node == TRUNK:
            row[spellings.end] = 0
            return
    for token in range(spellings.end):
        row[token] = NEVER if token == spellings.blank else MISSING_TOKEN
    for hypothesis in active:
        if hypothesis.spoken > hypothesis.blank:
            hypothesis.blank, hypothesis.blank_node = hypothesis.spoken, hypothesis.spoken_node
        hypothesis.spoken, hypothesis.token = NEVER, spellings.blank  # so that it has to move on


@inlined
def _step(graph: Graph, beam: Beam) -> int:
    status, row, states, spellings = beam.status[0], beam.row, graph.states, graph.spellings
    sources, targets = beam.hypotheses[status.side, : status.active], beam.hypotheses[1 - status.side]
    first_node, status.requests = status.nodes, 0
    if status.nodes + len(sources) > len(beam.nodes):
        return BEAM_FULL
    leader = sources[status.best_place]
    top = max(leader.blank, leader.spoken)
    cut, word_bonus, token_bonus = _cut(beam, sources, top), status.word_bonus, status.token_bonus
    if row[spellings.end] == 0:
        cut, word_bonus, token_bonus = -NEVER, ZERO, ZERO
    width, blank_score = min(status.beam, cut + SLACK), row[spellings.blank]
    # A new word is costly to search, so a hypothesis must have room for its start before it ends the last one.
    toll = min(max(WORD_START - word_bonus, ZERO), width / np.float32(3))
    loudest = _rank_tokens(beam, spellings.blank)
    loudest_score, to_level = row[loudest] + token_bonus, np.float32(LEVELS) / status.beam

    # The leader's likeliest moves give a first threshold.
    best, best_place = blank_score, -1
    if leader.spoken == top:
        best = max(best, row[leader.token])
    if loudest_score > best and leader.mask & token_bit(loudest) and loudest != leader.token:
        best = max(best, _surely_reached(graph, beam, leader, loudest))
    floor, best = best - width, NEVER

    # First, every hypothesis stays where it is, on a blank or by repeating its token.
    count = movers = 0
    for place in range(len(sources)):
        source = sources[place]
        score = max(source.blank, source.spoken) - top
        if score < -cut:
            continue
        node = source.spoken_node if source.spoken > source.blank else source.blank_node
        if status.keeps_forks:
            node = _fork(beam, node, source.spoken_node + source.blank_node - node, abs(source.spoken - source.blank))
        is_pause = source.token == spellings.boundary  # SIL may come any number of times
        level = (score + loudest_score - floor - (toll if is_pause else ZERO)) * to_level
        beam.movers[movers, 0], beam.movers[movers, 1] = place, node
        movers += (level > 0) & (source.mask & beam.masks[_clipped(level)] != 0)

        repeated = (score if is_pause else source.spoken - top) + row[np.uint32(source.token)]
        stayed, target = max(score + blank_score, repeated), targets[count]
        target.mask, target.state, target.token = source.mask, source.state, source.token
        target.blank, target.blank_node = score + blank_score, node
        target.spoken, target.spoken_node = repeated, node if is_pause else source.spoken_node
        states[np.uint32(source.state)].slot = count
        if stayed > max(best, floor):
            best, best_place = stayed, count
        count += stayed > floor
    floor = max(floor, best - width)

    # Then those that can take a new token do.
    for mover in range(movers):
        source, node = sources[np.uint32(beam.movers[mover, 0])], beam.movers[mover, 1]
        score, state = max(source.blank, source.spoken) - top, states[np.uint32(source.state)]
        branch = spellings.tree[np.uint32(state.node)]
        if count + branch.children >= len(targets) or status.nodes + 2 * branch.children > len(beam.nodes):
            status.nodes = first_node
            return BEAM_FULL
        bonus, reserve = (word_bonus, toll) if state.node == TRUNK else (ZERO, ZERO)
        bits, index = source.mask & beam.masks[_clipped((score + loudest_score - floor - reserve) * to_level)], 0
        while bits or index:
            if not index:
                rest = bits & (bits - np.uint64(1))
                index, bits = branch.first_child + count_bits(source.mask & ((bits ^ rest) - np.uint64(1))), rest
            child, twig = index - branch.first_child, spellings.tree[np.uint32(index)]
            index = twig.sibling
            is_repeat = twig.token == source.token  # it needs a blank in between
            moved = (source.blank - top if is_repeat else score) + row[np.uint32(twig.token)] + token_bonus
            if not moved > floor:
                continue
            if not has_arc(graph, state, child) and not make_arc(graph, source.state, child):
                status.nodes = first_node
                return GRAPH_FULL
            arc = graph.arcs[np.uint32(state.first_arc + child)]
            if arc.target == EXTERNAL:
                _request(beam, source.state, state.first_arc + child, twig.first_child)
                continue
            moved += status.lm_scale * arc.weight + bonus
            if not moved > (floor if twig.mask else floor + toll):
                continue
            moved_node = source.blank_node if is_repeat else node
            if not twig.mask:
                if arc.target < 0 and not follow_word(graph, arc, twig):
                    status.nodes = first_node
                    return GRAPH_FULL
                moved_node = _add_word(beam, moved_node, twig.first_child)

            slot = np.uint32(states[np.uint32(arc.target)].slot)
            if slot >= count or targets[slot].state != arc.target:
                slot, count = np.uint32(count), count + 1
                states[np.uint32(arc.target)].slot, target = slot, targets[slot]
                target.mask = twig.mask if twig.mask else spellings.tree[TRUNK].mask
                target.state, target.token, target.blank = arc.target, twig.token, NEVER
                target.spoken, target.spoken_node = moved, moved_node
            else:
                _offer(beam, targets[slot], moved, moved_node)
            if moved > best:
                best, best_place, floor = moved, int(np.int64(slot)), max(floor, moved - width)
    if status.requests:
        status.nodes = first_node
        return NEEDS_SCORES
    if best_place < 0:  # only weights that are not numbers leave no path
        return NOT_A_NUMBER
    status.side, status.active, status.best_place = 1 - status.side, count, best_place
    status.offset += top
    return DONE


@inlined
def _clipped(level: float) -> np.uint32:
    return np.uint32(level if 0 < level < LEVELS - 1 else np.float32(LEVELS - 1) if level > 0 else ZERO)


@inlined
def _cut(beam: Beam, sources: np.ndarray, top: float) -> np.float32:
    """How far below `top` a hypothesis may be: the beam, or less if that would leave more than `most_active`."""
    status, histogram = beam.status[0], beam.histogram
    if len(sources) <= status.most_active:
        return status.beam
    histogram.fill(0)
    to_bin = np.float32(BINS - 1) / status.beam
    for source in sources:
        histogram[np.uint32(min((top - max(source.blank, source.spoken)) * to_bin, np.float32(BINS - 1)))] += 1
    bins, kept = 0, 0
    while bins < BINS - 1 and kept + histogram[bins] <= status.most_active:
        kept += histogram[bins]
        bins += 1
    return np.float32(bins) / to_bin


@inlined
def _rank_tokens(beam: Beam, blank: int) -> int:
    """Fills `masks`, and returns the loudest token but for the blank."""
    row, masks, loudest = beam.row, beam.masks, len(beam.row) - 1
    blank_score, row[blank], score = row[blank], NEVER, row[loudest]
    for token in range(len(row)):
        if row[token] > score:
            loudest, score = token, row[token]
    masks.fill(0)
    to_level, rest = np.float32(LEVELS) / beam.status[0].beam, np.uint64(0)
    for token in range(len(row)):
        level = (score - row[token]) * to_level
        if level < LEVELS - 1:
            masks[np.uint32(level)] |= token_bit(token)
    for level in range(LEVELS - 1):
        rest |= masks[level]
        masks[level] = rest
    masks[LEVELS - 1], row[blank] = ~np.uint64(0), blank_score
    return loudest


@inlined
def _surely_reached(graph: Graph, beam: Beam, leader: Record, token: int) -> np.float32:
    """A score that the leader reaches by taking `token`."""
    status, state, tree = beam.status[0], graph.states[leader.state], graph.spellings.tree
    child = count_bits(leader.mask & (token_bit(token) - np.uint64(1)))
    twig = tree[tree[state.node].first_child + child]
    if (graph.is_external and not twig.mask) or twig.token != token or token == graph.spellings.end:
        return NEVER
    if not has_arc(graph, state, child) and not make_arc(graph, leader.state, child):
        return NEVER
    gain = status.lm_scale * graph.arcs[state.first_arc + child].weight
    gain += status.token_bonus + (status.word_bonus if state.node == TRUNK else ZERO)
    return beam.row[token] + min(gain, status.token_bonus, ZERO)


@inlined
def _request(beam: Beam, state: int, arc: int, item: int) -> None:
    status = beam.status[0]
    if status.requests < len(beam.requests):
        request = beam.requests[status.requests]
        request[0], request[1], request[2] = state, arc, item
        status.requests += 1


@inlined
def _offer(beam: Beam, target: Record, score: float, node: int) -> None:
    winner = node if score > target.spoken else target.spoken_node
    if beam.status[0].keeps_forks:
        winner = _fork(beam, winner, node + target.spoken_node - winner, abs(score - target.spoken))
    target.spoken, target.spoken_node = max(score, target.spoken), winner


@inlined
def _fork(beam: Beam, winner: int, loser: int, loss: float) -> int:
    status = beam.status[0]
    if not loss < status.beam or winner == loser:
        return winner
    node = beam.nodes[status.nodes]
    node.previous, node.item, node.other, node.loss = winner, -1, loser, loss
    status.nodes += 1
    return status.nodes - 1


@inlined
def _add_word(beam: Beam, previous: int, item: int) -> int:
    status = beam.status[0]
    node = beam.nodes[status.nodes]
    node.previous, node.item = previous, item
    status.nodes += 1
    return status.nodes - 1
