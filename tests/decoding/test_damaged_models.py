"""A crash in compiled code would end the test process itself."""

from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import pytest

from neuro2text import Decoder
from neuro2text.cli import main
from neuro2text.errors import InputError
from neuro2text.lm.build import import_lm
from neuro2text.lm.config import LmConfig
from neuro2text.lm.store import LanguageModel
from neuro2text.models.characters import search_characters

ARRAYS = ["word", "log_prob", "suffix", "backoff", "first_child", "lm_word", "first_phone", "phones"]


def saved_with(model, name, array, folder):
    """Its checksums are valid."""
    if name in model.ngram._fields:
        replace(model, ngram=model.ngram._replace(**{name: array})).save(folder)
    else:
        replace(model, pronunciations=replace(model.pronunciations, **{name: array})).save(folder)
    return folder


@pytest.mark.parametrize("name", ARRAYS)
def test_inconsistent_arrays_are_refused_or_harmless(lm, spoken, tmp_path, name):
    model, generator = LanguageModel.load(lm), np.random.default_rng(0)
    whole = getattr(model.ngram if name in model.ngram._fields else model.pronunciations, name)
    wild = whole.copy()
    wild[-2] = np.nan if whole.dtype.kind == "f" else np.iinfo(whole.dtype).max
    for array in (whole[:-1], whole[:0], whole.astype(np.float64), whole[None], wild):
        with pytest.raises(InputError):
            LanguageModel.load(saved_with(model, name, array, tmp_path / "lm"))
    for _ in range(25):
        array = whole.copy()
        array[generator.integers(len(array))] = generator.choice(whole) + generator.integers(-1, 2)
        try:
            decoder = Decoder.load(saved_with(model, name, array, tmp_path / "lm"))
        except InputError as error:
            assert "inconsistent" in str(error)
        else:
            assert np.isfinite(decoder.lm.scores([decoder.decode(spoken("we need two books", noise=3)).text])).all()


def test_a_kenlm_binary_that_crashes_kenlm_is_an_error(samples, tmp_path):
    pytest.importorskip("kenlm")
    whole, text = (samples / "ngram/small.trie.bin").read_bytes(), (samples / "ngram/small.txt").read_text()
    pointers = np.random.default_rng(0).bytes(80_000)
    for damaged in (whole[:100_000], whole[:70_000] + pointers + whole[150_000:]):
        (tmp_path / "lm.bin").write_bytes(damaged)
        with pytest.raises(InputError, match=r"lm\.bin.*KenLM"):
            import_lm(tmp_path / "lm.bin", tmp_path / "lm", LmConfig()).scores(text.splitlines())


def test_a_kenlm_binary_that_crashes_the_character_search_is_an_error(samples, tmp_path):
    pytest.importorskip("pyctcdecode")
    whole, tokens = (samples / "ngram/small.trie.bin").read_bytes(), ["<blank>", "SIL", *ascii_lowercase]
    said = [word for word in (samples / "ngram/small.txt").read_text().split()[:60] if word.isalpha()]
    path = [number for word in said for token in (*word, "SIL") for number in (tokens.index(token), 0)]
    log_probs = np.log(np.eye(len(tokens))[path] * 0.9972 + 1e-4)
    assert search_characters([log_probs], tokens, samples / "ngram/small.trie.bin", 0.5) == [" ".join(said)]
    (tmp_path / "lm.bin").write_bytes(whole[:30_000] + np.random.default_rng(0).bytes(40_000) + whole[70_000:])
    with pytest.raises(InputError, match=r"lm\.bin.*KenLM"):
        search_characters([log_probs], tokens, tmp_path / "lm.bin", 0.5)


def test_export_refuses_to_write_over_its_other_output_or_its_model(lm, tmp_path):
    assert main(["lm", "export", str(lm), "--out", str(tmp_path / "a"), "--lexicon-out", str(tmp_path / "a")]) == 1
    assert main(["lm", "export", str(lm), "--out", str(lm / "words.json")]) == 1
    assert not any(tmp_path.iterdir())
    assert LanguageModel.load(lm).words
