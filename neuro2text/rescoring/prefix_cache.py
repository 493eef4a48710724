"""Rescoring one sentence while it is spoken: what the model made of each prefix is kept, so its end costs little."""

import math
from collections.abc import Sequence
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import DynamicCache

from neuro2text.rescoring.forward import tree_inputs
from neuro2text.rescoring.packing import Query
from neuro2text.rescoring.rescorer import Rescorer

MOST_PREFIXES = 512  # each holds a row as long as the vocabulary; 140 MB in all for GPT-2
Prefix = tuple[int, ...]


class Reading(NamedTuple):
    """Of a prefix's last token."""

    states: torch.Tensor  # each layer's keys and then its values, flattened and joined
    log_probs: np.ndarray  # (vocabulary,) of the token after it


class PrefixCache:
    """Scores as its rescorer does, to rounding error. What does not fit the cache is left to the rescorer."""

    def __init__(self, rescorer: Rescorer) -> None:
        self._rescorer = rescorer
        self._known: dict[Prefix, Reading] = {}
        self._shapes: list[tuple[int, ...]] = []  # of the parts of a reading's states: (heads, head width)

    def prepare(self, texts: Sequence[str], context: str, most_tokens: int) -> None:
        """Reads some of the tokens that scoring `texts` would need, those of the first text first."""
        if wanted := self._prefixes(self._rescorer.styler.queries(texts, context)):
            self._read(wanted, most_tokens)

    def score(self, lists: Sequence[Sequence[str]], contexts: Sequence[str] | None = None) -> list[np.ndarray]:
        if self._known and len(lists) == 1:
            queries = self._rescorer.styler.queries(lists[0], contexts[0] if contexts else "")
            if wanted := self._prefixes(queries):
                self._read(wanted, len(wanted))
                return [np.array([self._log_prob(query) for (query,) in queries])]
        return self._rescorer.score(lists, contexts)

    def _prefixes(self, queries: list[list[Query]]) -> list[Prefix]:
        """Each after its own prefixes. Empty where the cache cannot serve."""
        if not self._rescorer.shares_prefixes or any(len(windows) != 1 for windows in queries):
            return []
        found = dict.fromkeys(query.tokens[: end + 1] for (query,) in queries for end in range(len(query.tokens)))
        return list(found) if len(found) <= min(MOST_PREFIXES, self._rescorer.span) else []

    def _log_prob(self, query: Query) -> float:
        tokens, known = query.tokens, self._known
        ending = np.logaddexp.reduce(known[tokens].log_probs[self._rescorer.styler.end_tokens])
        steps = [known[tokens[:place]].log_probs[tokens[place]] for place in range(query.given, len(tokens))]
        return float(np.sum([*steps, ending], dtype=np.float64))

    @torch.inference_mode()
    def _read(self, wanted: list[Prefix], most_tokens: int) -> None:
        if not (new := [prefix for prefix in wanted if prefix not in self._known][:most_tokens]):
            return
        if len(self._known) + len(new) > MOST_PREFIXES:
            self._known = {prefix: self._known[prefix] for prefix in wanted if prefix in self._known}
        paths = [[prefix[: end + 1] for end in range(len(prefix))] for prefix in new]
        earlier = [prefix for prefix in dict.fromkeys(p for path in paths for p in path) if prefix in self._known]
        slots = {prefix: slot for slot, prefix in enumerate(earlier + new)}
        visible = np.zeros((len(new), len(slots)), bool)
        for row, path in zip(visible, paths, strict=True):
            row[[slots[prefix] for prefix in path]] = True

        model = self._rescorer.model
        past: Any = DynamicCache()
        if earlier:
            joined = torch.stack([self._known[prefix].states for prefix in earlier])
            parts = zip(joined.split([math.prod(shape) for shape in self._shapes], 1), self._shapes, strict=True)
            states = [part.unflatten(1, shape).transpose(0, 1)[None] for part, shape in parts]
            for layer, (keys, values) in enumerate(zip(states[::2], states[1::2], strict=True)):
                past.update(keys, values, layer)
        tokens = torch.tensor([[prefix[-1] for prefix in new]], device=model.device)
        name = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"  # renamed in 5.x
        output = model(tokens, use_cache=True, **{name: past}, **tree_inputs(model, torch.from_numpy(visible)))
        # Each is (new prefixes, heads, head width).
        added = [part[0, :, len(earlier) :].transpose(0, 1) for one in past.layers for part in (one.keys, one.values)]
        self._shapes, joined = [part.shape[1:] for part in added], torch.cat([part.flatten(1) for part in added], 1)
        for prefix, own, row in zip(new, joined, output.logits[0], strict=True):
            self._known[prefix] = Reading(own.clone(), row.float().log_softmax(0).cpu().numpy())
