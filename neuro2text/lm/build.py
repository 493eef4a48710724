"""Making a language-model folder from text, from an ARPA or KenLM file, or from a larger folder."""

import logging
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from neuro2text.errors import InputError, reading
from neuro2text.io.output import check_replaceable, writing
from neuro2text.io.text_files import read_text
from neuro2text.lm.config import LmConfig
from neuro2text.lm.numbering import number_words
from neuro2text.lm.pronunciations import Pronunciations
from neuro2text.lm.sources import excluded_lines, sentence_blocks
from neuro2text.lm.store import KIND, LanguageModel
from neuro2text.ngram.estimate import estimate
from neuro2text.ngram.kenlm_binary import MAGIC, KenlmBinary
from neuro2text.ngram.model import SPECIAL_WORDS, UNKNOWN, Ngram
from neuro2text.ngram.prune import prune
from neuro2text.text.lexicon import Lexicon, english_lexicon, read_lexicon
from neuro2text.text.normalise import Rule, normalise
from neuro2text.text.pronounce import Pronouncer
from neuro2text.text.tokens import PHONES

logger = logging.getLogger(__name__)


def build_lm(texts: Sequence[Path], out: Path, config: LmConfig, exclude: Iterable[str] = ()) -> LanguageModel:
    """Estimates a model from `texts`, leaving out the sentences in `exclude`."""
    check_replaceable(out, KIND)
    lexicon, rule, vocabulary = _word_lists(config)
    excluded = excluded_lines(exclude, rule)
    scratch = out.resolve().parent  # the system's temporary folder may be in memory
    scratch.mkdir(parents=True, exist_ok=True)
    with writing(out), tempfile.TemporaryFile(dir=scratch) as file:
        words, text = number_words(sentence_blocks(texts, rule), excluded, file, vocabulary, config.most_words)
        if not words:
            raise InputError(f"{', '.join(map(str, texts))}: there are no sentences to learn from")
        ngram = estimate(text, len(words), config.order, str(scratch))
    pronunciations = _pronounce(words, lexicon, vocabulary, config)
    return _save(LanguageModel(words, ngram, pronunciations, rule), out, config.max_mb)


def import_lm(path: Path, out: Path, config: LmConfig) -> LanguageModel:
    """Reads an ARPA file or a KenLM binary."""
    check_replaceable(out, KIND)
    lexicon, rule, vocabulary = _word_lists(config)
    with reading(path, "a language model"), path.open("rb") as file:
        is_binary = file.read(len(MAGIC)) == MAGIC
    kenlm = None
    if is_binary:
        words, ngram = _unigrams(KenlmBinary(path), sorted(vocabulary or lexicon))
        kenlm = KenlmBinary(path, words)
    else:
        from neuro2text.ngram.arpa import read_arpa

        words, ngram = read_arpa(path)
    pronunciations = _pronounce(words, lexicon, vocabulary, config)
    return _save(LanguageModel(words, ngram, pronunciations, rule, kenlm), out, config.max_mb)


def prune_lm(folder: Path, out: Path, max_mb: float) -> LanguageModel:
    check_replaceable(out, KIND)
    return _save(LanguageModel.load(folder), out, max_mb)


def _word_lists(config: LmConfig) -> tuple[Lexicon, Rule, set[str] | None]:
    lexicon = read_lexicon(config.lexicon) if config.lexicon else english_lexicon()
    phones = {phone for variants in lexicon.values() for phone in variants[0]}
    is_english = phones <= set(PHONES) and "".join(lexicon).isascii()
    rule: Rule = "english" if is_english else "any-language"
    if config.vocabulary is None:
        return lexicon, rule, None
    vocabulary = normalise(read_text(config.vocabulary), rule).split()
    if not vocabulary:
        raise InputError(f"{config.vocabulary}: there are no words in it")
    return lexicon, rule, set(vocabulary)


def _unigrams(kenlm: KenlmBinary, wanted: Sequence[str]) -> tuple[list[str], Ngram]:
    forms = (form for word in wanted for form in (word, word.upper(), word.capitalize()))
    scores = dict.fromkeys(SPECIAL_WORDS, 0.0) | kenlm.unigrams([*SPECIAL_WORDS, *forms])
    words = list(scores)
    ngram = Ngram(
        word=np.arange(-1, len(words), dtype=np.int32),
        log_prob=np.array([0, *scores.values()], np.float32),
        suffix=np.zeros(len(words) + 1, np.int32),
        backoff=np.zeros(1, np.float32),
        first_child=np.array([1, len(words) + 1], np.int32),
    )
    return words, ngram.frozen()


def _pronounce(words: list[str], lexicon: Lexicon, vocabulary: set[str] | None, config: LmConfig) -> Pronunciations:
    """The n-gram's words, then those that only the word lists have, which score as unknown words."""
    listed = [
        (word.lower(), index)
        for index, word in enumerate(words)
        if word not in SPECIAL_WORDS and (vocabulary is None or word.lower() in vocabulary)
    ]
    others = set(vocabulary or (lexicon if config.lexicon else ()))
    listed += [(text, UNKNOWN) for text in sorted(others - {text for text, _ in listed})]
    found = Pronouncer(lexicon).pronounce(text for text, _ in listed)
    if silent := [text for text, _ in listed if not found[text]]:
        logger.info("%d words have no pronunciation and cannot be decoded, such as %r", len(silent), silent[0])
    if len(silent) == len(listed):
        raise InputError(f"{config.lexicon or 'CMUdict'}: it can pronounce none of the model's words; give a --lexicon")
    return Pronunciations.of((text, index, found[text]) for text, index in listed)


def _save(model: LanguageModel, out: Path, max_mb: float | None) -> LanguageModel:
    if max_mb is not None:
        if model.kenlm:
            raise InputError(f"{model.kenlm.path}: a KenLM binary cannot be pruned; import its ARPA file")
        model = replace(model, ngram=prune(model.ngram, int(max_mb * 1e6) - model.lexicon_bytes()))
    model.save(out)
    logger.info("%s: %s", out, model.describe())
    return model
