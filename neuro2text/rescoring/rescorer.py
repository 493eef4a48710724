"""The rescorer: a causal language model that scores each shared prefix of its candidates once."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from neuro2text.errors import InputError, reading
from neuro2text.io.device import default_device
from neuro2text.io.hub import quiet_libraries
from neuro2text.io.progress import progress
from neuro2text.rescoring.cpu_layers import use_cpu_layers
from neuro2text.rescoring.forward import pack_log_probs
from neuro2text.rescoring.int8 import quantise
from neuro2text.rescoring.loading import WHAT, load_language_model
from neuro2text.rescoring.options import DEFAULT_RESCORER, PRECISIONS, STYLES, Precision, Style
from neuro2text.rescoring.packing import Pack, Query, padded_packs, tree_packs
from neuro2text.rescoring.styles import Styler

logger = logging.getLogger(__name__)

PACK_SLOTS = {"cpu": 128, "cuda": 1024}  # enough rows to fill a matrix product; attention costs their square
CANDIDATES_AT_ONCE = 20_000  # bounds the memory that tokens take
MOST_INT8_ERROR = 0.25  # mean, in nats a token
WINDOW_SETTINGS = ("sliding_window", "window_size", "attention_chunk_size", "attention_window_size")
LENGTH_SETTINGS = ("max_position_embeddings", "max_seq_len", "max_target_positions")

# Branches of unlike lengths, so that a model which ignores the tree's mask or positions gives itself away.
PROBE = ("we walked home after the long show", "we walked to work", "we went home", "they went home")
CALIBRATION = (
    "could you open the window a little",
    "i don't think that my sister lives in texas any more",
    "thank you",
    "the committee's report was published on tuesday",
    "what time does the next train leave",
    "he bought three apples and a loaf of bread",
    "it's really cold out there so take a coat",
    "no won nose weather their write",
    "music has always been a big part of our family",
    "please call the nurse because my back hurts",
)


class Rescorer:
    def __init__(self, model: PreTrainedModel, tokenizer: Any, style: Style = "sentence") -> None:
        self.model, self.tokenizer, self.style = model, tokenizer, style
        self.precision: Precision = "float32" if model.dtype == torch.float32 else "half"
        self.styler = Styler(tokenizer, style, self._smallest_setting(LENGTH_SETTINGS))
        self.span = self._smallest_setting(LENGTH_SETTINGS + WINDOW_SETTINGS)
        with quiet_libraries():
            self._probed = dict(self._answers(padded_packs(self.queries(PROBE), PACK_SLOTS["cuda"])))
            self.shares_prefixes = self._probe()

    @classmethod
    def load(
        cls, name: str | Path = DEFAULT_RESCORER, precision: Precision = "auto", style: Style = "sentence"
    ) -> "Rescorer":
        """`name` is a Hugging Face model name or a folder. `auto` is half on CUDA, and int8 on a CPU where it works."""
        for setting, value, choices in [("precision", precision, PRECISIONS), ("style", style, STYLES)]:
            if value not in choices:
                raise InputError(f"rescorer {setting} {value!r}: choose one of {', '.join(choices)}")
        device = torch.device("cpu") if precision == "int8" else default_device()
        cuda = device.type == "cuda"
        model, tokenizer = load_language_model(str(name), half=precision == "half" or (precision == "auto" and cuda))
        if not cuda and precision != "half":
            use_cpu_layers(model)
        with reading(name, WHAT):
            rescorer = cls(model.to(device), tokenizer, style)  # type: ignore[arg-type]
        if precision in ("auto", "int8") and not cuda and (fault := rescorer._use_int8()):
            if precision == "int8":
                raise InputError(f"{name}: cannot score in int8 ({fault}); use the precision float32")
            logger.info("%s: scoring in float32, because int8 does not work here (%s)", name, fault)
            return cls.load(name, "float32", style)
        return rescorer

    def score(
        self, lists: Sequence[Sequence[str]], contexts: Sequence[str] | None = None, finished: bool = True
    ) -> list[np.ndarray]:
        """The natural-log probability of each normalised candidate, its end included if it is `finished`.

        `contexts` has one string for each list: the sentences that came before it, one a line.
        """
        if any(isinstance(texts, str) for texts in lists) or isinstance(contexts, str):
            raise TypeError("score takes a list of candidates, and optionally a context, for each trial")
        if contexts is not None and len(contexts) != len(lists):
            raise InputError(f"there are {len(contexts)} contexts for {len(lists)} candidate lists")
        scores = [np.zeros(len(texts)) for texts in lists]
        total = sum(map(len, lists))
        with progress(None, "rescoring", total=total, unit=" candidates") as bar:
            for askers in self._rounds(lists, contexts, finished):
                for query, value in self._answers(self.packs(askers)):
                    for trial, rank in askers[query]:
                        scores[trial][rank] += value
                    bar.update(min(len(askers[query]), total - bar.n))  # a very long candidate asks several
        return scores

    def queries(self, texts: Sequence[str]) -> list[Query]:
        return [query for windows in self.styler.queries(texts) for query in windows]

    def packs(self, queries: Iterable[Query]) -> Iterator[Pack]:
        size = PACK_SLOTS[self.model.device.type]
        return tree_packs(queries, size, self.span) if self.shares_prefixes else padded_packs(queries, size)

    def log_probs(self, pack: Pack) -> torch.Tensor:
        """(queries,), with gradients."""
        return pack_log_probs(self.model, pack, self.styler.end_tokens)

    def _rounds(
        self, lists: Sequence[Sequence[str]], contexts: Sequence[str] | None, finished: bool
    ) -> Iterator[dict[Query, list[tuple[int, int]]]]:
        """Distinct queries, each with the (trial, rank) of the candidates that ask it."""
        askers: dict[Query, list[tuple[int, int]]] = {}
        for trial, texts in enumerate(lists):
            for start in range(0, len(texts), CANDIDATES_AT_ONCE):
                part = self.styler.queries(
                    texts[start : start + CANDIDATES_AT_ONCE], contexts[trial] if contexts else "", finished
                )
                for rank, windows in enumerate(part, start):
                    for query in windows:
                        askers.setdefault(query, []).append((trial, rank))
                if len(askers) >= CANDIDATES_AT_ONCE:
                    yield askers
                    askers = {}
        yield askers

    def _answers(self, packs: Iterable[Pack]) -> Iterator[tuple[Query, float]]:
        for pack in packs:
            with torch.no_grad():
                values = self.log_probs(pack)
            if not values.isfinite().all():
                raise InputError(f"{self.model.name_or_path}: its scores are not finite in {self.precision} precision")
            yield from zip(pack.queries, values.tolist(), strict=True)

    def _smallest_setting(self, names: Sequence[str]) -> int:
        values = [getattr(self.model.config.get_text_config(), name, None) for name in names]
        return min([value for value in values if isinstance(value, int) and value > 0], default=1 << 30)

    def _probe(self) -> bool:
        """Whether the model scores a tree as it does a padded batch. Refuses one that reads ahead."""
        queries, padded = list(self._probed), self._probed
        tolerance = 2e-3 if self.precision == "float32" else 0.5
        shortest = min(queries, key=lambda query: len(query.tokens))
        if abs(padded[shortest] - dict(self._answers(padded_packs([shortest], 1)))[shortest]) > tolerance:
            raise InputError(f"{self.model.name_or_path}: this model reads ahead, so it is not a causal language model")
        try:
            shared = dict(self._answers(tree_packs(queries, PACK_SLOTS["cuda"], self.span)))
        except Exception:  # recurrent and ALiBi models each fail on a 4D mask in their own way
            return False
        return all(abs(shared[query] - padded[query]) <= tolerance for query in queries)

    def _use_int8(self) -> str | None:
        """Converts the model in place. Returns what went wrong, if anything did; the model is then unusable."""
        queries, exact = list(self._probed), self._probed
        self.precision = "int8"
        try:
            quantise(self.model, lambda: list(self._answers(self.packs(self.queries(CALIBRATION)))))
            rounded = dict(self._answers(self.packs(queries)))
        except Exception as error:  # a torch build without the kernels, or a model that reads its layers' weights
            return str(error).partition("\n")[0]
        error_per_token = np.mean([abs(rounded[query] - exact[query]) / len(query.tokens) for query in queries])
        return f"scores move by {error_per_token:.2f} a token" if error_per_token > MOST_INT8_ERROR else None
