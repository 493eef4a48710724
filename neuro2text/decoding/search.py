"""One search at a time: owns the graph and the beam, grows them, and fetches scores from an external model."""

from typing import Any

import numpy as np

from neuro2text.decoding import beam as kernel
from neuro2text.decoding.graph import ARCS, STATES, WORDS, new_graph
from neuro2text.decoding.lattice import NODE, best_items, n_best_items
from neuro2text.decoding.settings import Settings
from neuro2text.decoding.vocabulary import LN_10, Vocabulary
from neuro2text.errors import InputError
from neuro2text.ngram.model import START, start_context

GRAPH_ROOM = 1 << 20  # states; memory is only taken as it is used
GRAPH_CACHE_BYTES = 64 << 20  # a larger graph is dropped between trials
NODE_ROOM = 1 << 18


class Search:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self._kenlm = vocabulary, vocabulary.lm.kenlm
        self._graph = new_graph(vocabulary.lm.ngram, vocabulary.spellings, self._kenlm is not None, GRAPH_ROOM)
        self._start_context = START if self._kenlm else start_context(vocabulary.lm.ngram)
        self._forget()
        self._beam = kernel.Beam(
            status=np.zeros(1, kernel.STATUS),
            active=np.empty(0, kernel.HYPOTHESIS),
            offered=np.empty(1 << 14, kernel.HYPOTHESIS),
            nodes=np.zeros(NODE_ROOM, NODE),
            requests=np.empty((1 << 12, 2), np.int32),
            row=np.empty(len(vocabulary.tokens) + 1, np.float32),
            histogram=np.empty(kernel.BINS, np.int32),
        )

    def _forget(self) -> None:
        self._graph.used.fill(0)
        self._graph.buckets.fill(-1)
        # The external model's contexts, by their numbers in the graph; 0 is the look-ahead's own.
        self._contexts: list[Any] = [None, self._kenlm.start_context()] if self._kenlm else []
        self._context_numbers = {context: number for number, context in enumerate(self._contexts)}

    def start(self, settings: Settings, keeps_forks: bool) -> None:
        states, arcs, words = self._graph.used.tolist()
        graph = self._graph
        if (
            states * graph.states.itemsize + arcs * graph.arcs.itemsize + words * graph.words.itemsize
            > GRAPH_CACHE_BYTES
        ):
            self._forget()
        if len(self._beam.active) != settings.most_active:
            self._beam = self._beam._replace(active=np.empty(settings.most_active, kernel.HYPOTHESIS))
        weights = settings.lm_weight * LN_10, settings.word_bonus, settings.blank_penalty, settings.beam
        self._beam.status[0] = (*weights, settings.most_active, keeps_forks, self._start_context, 0, 0, 0, 0, 0, -1, 0)

    def push(self, log_probs: np.ndarray, is_last: bool) -> None:
        """`log_probs` is (frames, tokens), float32 and contiguous."""
        self._beam.status["frame"] = 0
        while (result := kernel.advance(self._graph, self._beam, log_probs, is_last)) != kernel.DONE:
            if result == kernel.NEEDS_SCORES:
                self._score_requests()
            elif result == kernel.GRAPH_FULL:
                graph, used = self._graph, self._graph.used
                self._graph = graph._replace(
                    states=_doubled(graph.states, used[STATES]),
                    arcs=_doubled(graph.arcs, used[ARCS]),
                    words=_doubled(graph.words, used[WORDS]),
                )
            elif result == kernel.BEAM_FULL:
                beam = self._beam
                nodes = _doubled(beam.nodes, beam.status[0]["nodes"])
                self._beam = beam._replace(nodes=nodes, offered=_doubled(beam.offered, 0))
            else:
                raise InputError("the log probabilities hold NaN or positive infinity")

    def _score_requests(self) -> None:
        assert self._kenlm is not None
        graph, spellings, names = self._graph, self._graph.spellings, self.vocabulary.lm.words
        states, arcs = self._beam.requests[: self._beam.status[0]["requests"]].T
        items, scores, targets = graph.arcs["item"][arcs], [], []
        for context, word in zip(
            graph.states["context"][states].tolist(), spellings.lm_word[items].tolist(), strict=True
        ):
            score, following = self._kenlm.advance_id(self._contexts[context], names, word)
            number = self._context_numbers.setdefault(following, len(self._contexts))
            if number == len(self._contexts):
                self._contexts.append(following)
            scores.append(score)
            targets.append(-1 - number)
        graph.arcs["weight"][arcs] = scores + spellings.log_prob[items] - graph.states["look_ahead"][states]
        graph.arcs["target"][arcs] = targets

    def best(self) -> np.ndarray:
        """The best path's items; before the last push, the words that it has finished."""
        first = self._beam.active[0]
        return best_items(
            self._beam.nodes, int(first["spoken_node" if first["spoken"] > first["blank"] else "blank_node"])
        )

    def n_best(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """After the last push: sentences of items, one after another, and their scores."""
        status = self._beam.status[0]
        items, losses = n_best_items(self._beam.nodes, int(status["last_node"]), self._graph.spellings.text_id, count)
        return items, status["score"] - losses


def _doubled(array: np.ndarray, used: int) -> np.ndarray:
    larger = np.empty(2 * len(array), array.dtype)
    larger[:used] = array[:used]
    return larger
