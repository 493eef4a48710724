"""The language-model folder. Its arrays are memory-mapped, and checked before compiled code sees them."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from neuro2text.errors import InputError, reading
from neuro2text.io.checksums import checksum
from neuro2text.io.output import check_folder, output_folder, write_json
from neuro2text.lm.pronunciations import Pronunciations
from neuro2text.lm.structure import check_structure
from neuro2text.ngram.kenlm_binary import KenlmBinary
from neuro2text.ngram.model import END, SPECIAL_WORDS, UNKNOWN, Ngram, score_words
from neuro2text.text.lexicon import english_lexicon
from neuro2text.text.normalise import Rule
from neuro2text.text.pronounce import Pronouncer
from neuro2text.text.tokens import PHONES

KIND, VERSION = "language model", 1
_LEXICON_ARRAYS = ("lm_word", "is_variant", "first_phone", "phones")
_WORDS, _KENLM, _CHECKSUMS = "words.json", "kenlm.bin", "checksums.json"
_AMPLE_LEXICON = 100_000
_HEADER_BYTES = 2500  # array headers, checksums and manifest


@dataclass(frozen=True)
class LanguageModel:
    words: list[str]
    ngram: Ngram  # only unigrams, for look-ahead, where there is a KenLM binary
    pronunciations: Pronunciations
    rule: Rule  # how text is normalised for this model
    kenlm: KenlmBinary | None = None

    @staticmethod
    def load(folder: Path) -> "LanguageModel":
        if folder.is_file():
            raise InputError(f"{folder}: this is a file; make an LM folder of it with `neuro2text lm import`")
        check_folder(folder, KIND, VERSION)
        with reading(folder, "a language model"):
            checksums = json.loads((folder / _CHECKSUMS).read_bytes())

            def checked(name: str) -> Path:
                if checksum(folder / name) != checksums[name]:
                    raise InputError(f"{folder / name}: this file is damaged; build or copy the language model again")
                return folder / name

            def arrays(names: Sequence[str]) -> list[np.ndarray]:
                return [np.asarray(np.load(checked(f"{name}.npy"), mmap_mode="r")) for name in names]

            listed = json.loads(checked(_WORDS).read_bytes())
            model = LanguageModel(
                words=listed["words"],
                ngram=Ngram(*arrays(Ngram._fields)),
                pronunciations=Pronunciations(listed["texts"], listed["phones"], *arrays(_LEXICON_ARRAYS)),
                rule=listed["rule"],
                kenlm=KenlmBinary(checked(_KENLM), listed["words"]) if _KENLM in checksums else None,
            )
            check_structure(model.words, model.ngram, model.pronunciations, model.rule)
        return model

    def save(self, folder: Path) -> None:
        with output_folder(folder, KIND, VERSION) as draft:
            for name, array in (self.ngram._asdict() | self._lexicon_arrays()).items():
                np.save(draft / f"{name}.npy", array)
            (draft / _WORDS).write_bytes(self._word_lists())
            if self.kenlm:
                shutil.copyfile(self.kenlm.path, draft / _KENLM)
            write_json(draft / _CHECKSUMS, {path.name: checksum(path) for path in sorted(draft.iterdir())})

    def _lexicon_arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self.pronunciations, name) for name in _LEXICON_ARRAYS}

    def _word_lists(self) -> bytes:
        lexicon = self.pronunciations
        listed = {"rule": self.rule, "phones": lexicon.phone_names, "words": self.words, "texts": lexicon.texts}
        return json.dumps(listed, separators=(",", ":")).encode()

    def lexicon_bytes(self) -> int:
        """What the folder takes beside the n-gram's arrays."""
        return len(self._word_lists()) + sum(array.nbytes for array in self._lexicon_arrays().values()) + _HEADER_BYTES

    @cached_property
    def word_ids(self) -> dict[str, int]:
        """By lower-case spelling; of several spellings, the likeliest."""
        rising = np.argsort(self.ngram.log_prob[1 : len(self.words) + 1], kind="stable")
        return {self.words[word].lower(): word for word in rising.tolist() if word >= len(SPECIAL_WORDS)}

    def word_scores(self, words: np.ndarray) -> np.ndarray:
        """The base-10 score of each word id, in sentences that each close with END."""
        return self.kenlm.score_words(words) if self.kenlm else score_words(self.ngram, words)

    def scores(self, sentences: Sequence[str]) -> np.ndarray:
        """The base-10 log probability of each normalised sentence, its end included."""
        ids = self.word_ids
        numbered = [[*(ids.get(word, UNKNOWN) for word in sentence.split()), END] for sentence in sentences]
        scores = self.word_scores(np.fromiter(chain.from_iterable(numbered), np.int32))
        return np.add.reduceat(scores, np.cumsum([0, *map(len, numbered[:-1])]))

    @property
    def phones(self) -> tuple[str, ...]:
        """All of ARPAbet, even where a small vocabulary uses only some; or the lexicon's own phones."""
        names = self.pronunciations.phone_names
        return PHONES if set(names) <= set(PHONES) else tuple(names)

    @cached_property
    def pronouncer(self) -> Pronouncer:
        """A small English lexicon is filled out with CMUdict, which guesses new words far better."""
        lexicon = self.pronunciations.lexicon()
        if self.rule == "english" and len(lexicon) < _AMPLE_LEXICON:
            lexicon = english_lexicon() | lexicon
        return Pronouncer(lexicon, self.rule)

    def describe(self) -> str:
        order = self.kenlm.order if self.kenlm else len(self.ngram.order_bounds()) - 2
        size = "KenLM binary" if self.kenlm else f"{len(self.ngram.word) - 1:,} n-grams"
        return f"order {order}, {size}, {len(set(self.pronunciations.texts)):,} words that can be decoded"
