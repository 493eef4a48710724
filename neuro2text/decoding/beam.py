"""The compiled CTC beam search over the graph: best path, frame by frame, and resumable at any frame."""

from typing import NamedTuple

import numpy as np

from neuro2text.decoding.graph import PENDING, Graph, expand, follow_word, word_start
from neuro2text.decoding.lattice import NO_WORDS, extend_key
from neuro2text.ngram.compiled import inlined, kernel

# Scores are relative to the frame's best. `blank` paths end in a blank, and `spoken` ones in `token`.
HYPOTHESIS = np.dtype(
    [("state", "i4"), ("token", "i4"), ("blank", "f4"), ("spoken", "f4"), ("blank_node", "i4"), ("spoken_node", "i4")]
)
STATUS = np.dtype(
    [
        *[(name, "f4") for name in ("lm_scale", "word_bonus", "blank_penalty", "beam")],
        *[(name, "i4") for name in ("most_active", "keeps_forks", "start_context")],
        *[(name, "i4") for name in ("frame", "active", "offered", "nodes", "requests", "last_node")],
        ("score", "f8"),
    ]
)
DONE, GRAPH_FULL, BEAM_FULL, NEEDS_SCORES, NOT_A_NUMBER = range(5)
LOWEST_LOG_PROB = -1000.0  # keeps some path alive whatever the input
MISSING_BOUNDARY = -3.0  # the score of a last word that no SIL follows
MISSING_TOKEN = -10.0  # the score of each token that a cut-off word lacks
BINS = 128
NEVER = np.float32(-np.inf)


class Beam(NamedTuple):
    status: np.ndarray  # one STATUS
    active: np.ndarray  # hypotheses, the best first
    offered: np.ndarray  # the next frame's, before pruning
    nodes: np.ndarray
    requests: np.ndarray  # (n, 2): state and arc of each word that the external model must score
    row: np.ndarray  # (tokens + 1,) the current frame
    histogram: np.ndarray  # (BINS,)


@kernel
def advance(graph: Graph, beam: Beam, log_probs: np.ndarray, is_last: bool) -> int:
    """Searches from `status.frame` on. After any result but DONE, the frame that stopped can be run again."""
    status, row, spellings = beam.status[0], beam.row, graph.spellings
    if status.active == 0:
        first = beam.active[0]
        first.state, first.token = word_start(graph, status.start_context, spellings.boundary), spellings.boundary
        if first.state < 0:
            return GRAPH_FULL
        first.blank, first.spoken, first.blank_node, first.spoken_node = 0, NEVER, NO_WORDS, NO_WORDS
        status.active, status.nodes = 1, 1
    while status.frame < len(log_probs) or (is_last and status.last_node < 0):
        if status.frame < len(log_probs):
            total = np.float32(0)
            for token in range(spellings.end):
                row[token] = max(log_probs[status.frame, token], LOWEST_LOG_PROB)
                total += max(log_probs[status.frame, token], LOWEST_LOG_PROB)
            if not np.isfinite(total):
                return NOT_A_NUMBER
            row[spellings.blank] -= status.blank_penalty
            row[spellings.end] = NEVER
        else:
            _closing_row(graph, beam, status.frame == len(log_probs))
        nodes = status.nodes
        result = _step(graph, beam)
        if result != DONE:
            status.nodes = nodes
            return result
        _prune(beam)
        status.frame += 1
        if row[spellings.end] == 0:
            status.last_node = beam.active[0].spoken_node
    return DONE


@inlined
def _closing_row(graph: Graph, beam: Beam, is_first: bool) -> None:
    """Frames after the input: one for a missing SIL, any that it takes to finish a word, and the sentence's end."""
    spellings, row, active = graph.spellings, beam.row, beam.active[: beam.status[0].active]
    row.fill(NEVER)
    if is_first:
        row[spellings.blank] = 0
        if spellings.boundary >= 0:
            row[spellings.boundary] = MISSING_BOUNDARY
        return
    for hypothesis in active:
        if graph.states[hypothesis.state].depth == 0:
            row[spellings.end] = 0
            return
    for token in range(spellings.end):
        row[token] = NEVER if token == spellings.blank else MISSING_TOKEN
    for hypothesis in active:
        if hypothesis.spoken > hypothesis.blank:
            hypothesis.blank, hypothesis.blank_node = hypothesis.spoken, hypothesis.spoken_node
        hypothesis.spoken = NEVER  # so that it has to move on


@inlined
def _step(graph: Graph, beam: Beam) -> int:
    status, row, states, arcs = beam.status[0], beam.row, graph.states, graph.arcs
    blank, boundary = graph.spellings.blank, graph.spellings.boundary
    width, lm_scale, word_bonus = status.beam, status.lm_scale, status.word_bonus
    blank_score, loudest = row[blank], NEVER
    for token in range(len(row)):
        if token != blank:
            loudest = max(loudest, row[token])
    status.offered = status.requests = 0
    floor = _first_floor(graph, beam, loudest)

    for place in range(status.active):
        source = beam.active[place]
        if status.nodes + 2 > len(beam.nodes) or status.offered == len(beam.offered):
            return BEAM_FULL
        if source.spoken > source.blank:
            score, node = (
                source.spoken,
                _fork(beam, source.spoken_node, source.blank_node, source.spoken - source.blank),
            )
        else:
            score, node = source.blank, _fork(beam, source.blank_node, source.spoken_node, source.blank - source.spoken)
        state = states[source.state]

        # Between words, SIL may come any number of times.
        is_pause = source.token == boundary and state.depth == 0
        repeated = (score if is_pause else source.spoken) + row[source.token] if source.token >= 0 else NEVER
        stayed = max(score + blank_score, repeated)
        if stayed > floor:
            floor = max(floor, stayed - width)
            target = _slot(graph, beam, source.state, source.token)
            target.blank, target.blank_node = score + blank_score, node
            if repeated > floor:
                _offer(beam, target, repeated, node if is_pause else source.spoken_node)

        if not score + loudest > floor:
            continue
        if state.first_arc < 0 and not expand(graph, source.state):
            return GRAPH_FULL
        if status.nodes + 2 * state.arc_count > len(beam.nodes) or status.offered + state.arc_count > len(beam.offered):
            return BEAM_FULL
        for index in range(np.uint32(state.first_arc), np.uint32(state.first_arc + state.arc_count)):
            arc = arcs[index]
            is_repeat = arc.token == source.token  # it needs a blank in between
            moved = (source.blank if is_repeat else score) + row[np.uint32(arc.token)]
            if not moved > floor:
                continue
            if arc.target == PENDING:
                if status.requests < len(beam.requests):
                    beam.requests[status.requests, 0], beam.requests[status.requests, 1] = source.state, index
                    status.requests += 1
                continue
            moved += lm_scale * arc.weight + (word_bonus if state.depth == 0 and arc.item != 0 else np.float32(0))
            if not moved > floor:
                continue
            floor = max(floor, moved - width)
            moved_node = source.blank_node if is_repeat else node
            if arc.item >= 0:
                if arc.target < 0 and not follow_word(graph, index):
                    return GRAPH_FULL
                moved_node = _add_word(beam, moved_node, arc.item, graph.spellings.text_id[arc.item])
            _offer(beam, _slot(graph, beam, arc.target, arc.token), moved, moved_node)
    return NEEDS_SCORES if status.requests else DONE


@inlined
def _first_floor(graph: Graph, beam: Beam, loudest: float) -> float:
    """A first pruning threshold, from where the best hypothesis can go."""
    status, best = beam.status[0], beam.active[0]
    reach = beam.row[graph.spellings.blank]
    if loudest > reach and expand(graph, best.state):
        state = graph.states[best.state]
        for index in range(state.first_arc, state.first_arc + state.arc_count):
            arc = graph.arcs[index]
            if arc.token != best.token and not (graph.is_external and arc.item >= 0):
                gain = status.lm_scale * arc.weight + (status.word_bonus if state.depth == 0 and arc.item != 0 else 0)
                reach = max(reach, np.float32(beam.row[arc.token] + min(gain, 0)))
    return np.float32(reach - status.beam)


@inlined
def _slot(graph: Graph, beam: Beam, state: int, token: int) -> np.void:
    """The next frame's hypothesis in `state`."""
    status, place = beam.status[0], np.uint32(graph.states[np.uint32(state)].slot)
    if place >= status.offered or beam.offered[place].state != state:
        place = np.uint32(status.offered)
        graph.states[np.uint32(state)].slot = place
        status.offered += 1
        new = beam.offered[place]
        new.state, new.token, new.blank, new.spoken = state, token, NEVER, NEVER
    return beam.offered[place]


@inlined
def _offer(beam: Beam, target: np.void, score: float, node: int) -> None:
    if score > target.spoken:
        target.spoken_node = _fork(beam, node, target.spoken_node, score - target.spoken)
        target.spoken = score
    else:
        target.spoken_node = _fork(beam, target.spoken_node, node, target.spoken - score)


@inlined
def _fork(beam: Beam, winner: int, loser: int, loss: float) -> int:
    status = beam.status[0]
    if not (status.keeps_forks and loss < status.beam) or beam.nodes[winner].key == beam.nodes[loser].key:
        return winner
    node = beam.nodes[status.nodes]
    node.previous, node.item, node.other, node.loss, node.key = winner, -1, loser, loss, beam.nodes[winner].key
    status.nodes += 1
    return np.int32(status.nodes - 1)


@inlined
def _add_word(beam: Beam, previous: int, item: int, text_id: int) -> int:
    status = beam.status[0]
    node = beam.nodes[status.nodes]
    node.previous, node.item, node.key = previous, item, extend_key(beam.nodes[previous].key, text_id)
    status.nodes += 1
    return np.int32(status.nodes - 1)


@inlined
def _prune(beam: Beam) -> None:
    """Keeps the offered hypotheses within the beam, at most `most_active` of them, with the best first."""
    status, offered, histogram = beam.status[0], beam.offered[: beam.status[0].offered], beam.histogram
    best, best_place = NEVER, 0
    for place, hypothesis in enumerate(offered):
        if max(hypothesis.blank, hypothesis.spoken) > best:
            best, best_place = max(hypothesis.blank, hypothesis.spoken), place
    width = status.beam
    if len(offered) > status.most_active:
        histogram.fill(0)
        for hypothesis in offered:
            loss = best - max(hypothesis.blank, hypothesis.spoken)
            if loss < width:
                histogram[min(int(loss / width * BINS), BINS - 1)] += 1
        bins, kept = 1, histogram[0]
        while bins < BINS and kept + histogram[bins] <= status.most_active:
            kept += histogram[bins]
            bins += 1
        width = np.float32(width * bins / BINS)
    beam.active[0] = offered[best_place]
    count = 1
    for place, hypothesis in enumerate(offered):
        if max(hypothesis.blank, hypothesis.spoken) > best - width and place != best_place and count < len(beam.active):
            beam.active[count] = hypothesis
            count += 1
    for hypothesis in beam.active[:count]:
        hypothesis.blank -= best
        hypothesis.spoken -= best
    status.active = count
    status.score += best
