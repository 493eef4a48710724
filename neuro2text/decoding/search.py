"""One search at a time: owns the graph and the beam, grows them, and fetches scores from an external model."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from neuro2text.decoding import beam as kernel
from neuro2text.decoding.candidates import Candidates
from neuro2text.decoding.graph import UNFOLLOWED, new_graph
from neuro2text.decoding.lattice import NODE, best_items, n_best_items, shared_items
from neuro2text.decoding.settings import Settings
from neuro2text.decoding.vocabulary import END_ITEM, LN_10, Vocabulary
from neuro2text.errors import InputError
from neuro2text.ngram.model import START, start_context

NOT_LOG_PROBS = "the log probabilities hold NaN, or values far above zero"
GRAPH_ROOM = 1 << 21  # states; memory is only taken as it is used
GRAPH_CACHE_BYTES = 64 << 20  # a larger graph is dropped between trials
CACHE_BYTES_AN_ENTRY = 5  # but a large model has long word lists, which are slow to make again
NODE_ROOM, HYPOTHESIS_ROOM = 1 << 16, 1 << 13


class Search:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self._kenlm = vocabulary, vocabulary.lm.kenlm.another() if vocabulary.lm.kenlm else None
        self._graph = new_graph(vocabulary.lm.ngram, vocabulary.spellings, self._kenlm is not None, GRAPH_ROOM)
        self._start_context = START if self._kenlm else start_context(vocabulary.lm.ngram)
        self._cache_bytes = max(GRAPH_CACHE_BYTES, CACHE_BYTES_AN_ENTRY * len(vocabulary.lm.ngram.word))
        self._forget()
        self._beam = kernel.Beam(
            status=np.zeros(1, kernel.STATUS),
            hypotheses=np.zeros((2, HYPOTHESIS_ROOM), kernel.HYPOTHESIS),
            movers=np.empty((HYPOTHESIS_ROOM, 2), np.int32),
            nodes=np.zeros(NODE_ROOM, NODE),
            requests=np.empty((1 << 12, 3), np.int32),
            row=np.empty(len(vocabulary.tokens) + 1, np.float32),
            masks=np.empty(kernel.LEVELS, np.uint64),
            histogram=np.empty(kernel.BINS, np.int32),
        )
        self._status = self._beam.status[0]

    def _forget(self) -> None:
        self._graph.used.fill(0)
        self._graph.buckets.fill(-1)
        if self._kenlm:
            self._kenlm.forget()

    def start(self, settings: Settings, keeps_forks: bool, cache_bytes: int = 0) -> None:
        """`cache_bytes` lets a larger graph than usual be kept from earlier trials."""
        states, arcs, words = self._graph.used.tolist()
        if states * self._graph.states.itemsize + 8 * (arcs + words) > max(self._cache_bytes, cache_bytes):
            self._forget()
        bonuses, penalties = (
            (settings.word_bonus, settings.token_bonus),
            (settings.blank_penalty, settings.boundary_penalty),
        )
        weights = settings.lm_weight * LN_10, *bonuses, *penalties, settings.beam
        self._beam.status[0] = (0, *weights, settings.most_active, keeps_forks, self._start_context, *[0] * 7)

    def push(self, log_probs: np.ndarray, is_last: bool) -> None:
        """`log_probs` is (frames, tokens), float32 and contiguous."""
        self._status["frame"] = 0
        while (result := kernel.advance(self._graph, self._beam, log_probs, is_last)) != kernel.DONE:
            if result == kernel.NEEDS_SCORES:
                self._score_requests()
            elif result == kernel.GRAPH_FULL:
                graph = self._graph
                states, arcs, words = map(_doubled, (graph.states, graph.arcs, graph.words), graph.used)
                self._graph = graph._replace(states=states, arcs=arcs, words=words)
            elif result == kernel.BEAM_FULL:
                self._beam = self._beam._replace(
                    hypotheses=_doubled(self._beam.hypotheses, self._status["active"]),
                    movers=np.empty((2 * len(self._beam.movers), 2), np.int32),
                    nodes=_doubled(self._beam.nodes, max(self._status["nodes"], 1)),
                )
            else:
                raise InputError(NOT_LOG_PROBS)

    def finish(self) -> None:
        self.push(np.zeros((0, len(self.vocabulary.tokens)), np.float32), is_last=True)

    @contextmanager
    def as_if_finished(self) -> Iterator[None]:
        """Afterwards it goes on as before, since finishing only adds to the graph and the histories."""
        status, active = self._beam.status.copy(), self._active().copy()
        self.finish()
        yield
        self._beam.status[:] = status
        self._active()[:] = active

    def _active(self) -> np.ndarray:
        return self._beam.hypotheses[self._status["side"], : self._status["active"]]

    def _score_requests(self) -> None:
        assert self._kenlm is not None
        graph, spellings = self._graph, self._graph.spellings
        states, arcs, items = self._beam.requests[: self._status["requests"]].T
        scores, contexts = self._kenlm.advance(graph.states["context"][states], spellings.lm_word[items])
        graph.arcs["weight"][arcs] = scores + spellings.log_prob[items] - graph.states["look_ahead"][states]
        graph.arcs["target"][arcs] = UNFOLLOWED - contexts

    def _leader(self) -> tuple[float, int]:
        """The best hypothesis's score and history."""
        leader = self._active()[self._status["best_place"]]
        *_, blank, spoken, blank_node, spoken_node = leader.item()
        return (spoken, spoken_node) if spoken > blank else (blank, blank_node)

    def best(self) -> np.ndarray:
        """The best path's items; before the last push, the words that it has finished."""
        return best_items(self._beam.nodes, self._leader()[1])

    def agreed(self) -> np.ndarray:
        """The items that every path in the beam begins with, so that no later frame can change them."""
        active = self._active()
        lasts = [active[f"{end}_node"][active[end] > kernel.NEVER] for end in ("blank", "spoken")]
        return shared_items(self._beam.nodes, np.unique(np.concatenate(lasts)), self._graph.spellings.text_id)

    def n_best(self, settings: Settings, count: int) -> Candidates:
        """After the last push of a search that was started with `settings`, and keeps forks."""
        score, node = self._leader()
        items, losses = n_best_items(self._beam.nodes, node, self._graph.spellings.text_id, count)
        totals = self._status["offset"] + score - losses
        ends = np.flatnonzero(items == END_ITEM) + 1
        starts, first_token = np.append(0, ends[:-1]), self.vocabulary.spellings.first_token
        ngram, words = np.add.reduceat(self.vocabulary.item_scores(items), starts), (ends - starts - 1).astype(float)
        acoustic = totals - settings.lm_weight * ngram - settings.word_bonus * words
        names, bounds = self.vocabulary.texts[items].tolist(), list(zip(starts.tolist(), ends.tolist(), strict=True))
        texts = [" ".join(names[start : end - 1]) for start, end in bounds]
        tokens = np.add.reduceat(first_token[items + 1] - first_token[items], starts) - 1.0
        found = Candidates(
            texts,
            {"acoustic": acoustic, "ngram": ngram, "words": words, "tokens": tokens},
            [items[a:b] for a, b in bounds],
        )
        if len(set(texts)) < len(texts):  # a hotword can spell what the lexicon also does
            return found.take(np.sort(np.unique(texts, return_index=True)[1]))
        return found


def _doubled(array: np.ndarray, used: int) -> np.ndarray:
    """Twice as long in its last axis."""
    larger = np.empty((*array.shape[:-1], 2 * array.shape[-1]), array.dtype)
    larger[..., :used] = array[..., :used]
    return larger
