import random

import jiwer
import numpy as np
import pytest

from neuro2text.decoding.inputs import read_input
from neuro2text.decoding.utterances import Utterance, Utterances
from neuro2text.errors import InputError
from neuro2text.scoring.summary import summarise
from neuro2text.text.error_rates import Errors, character_errors, word_errors


def test_rates_equal_jiwers():
    generator = random.Random(0)
    references, outputs = (
        [" ".join(generator.choices(["a", "an", "the"], k=generator.randint(1, 8))) for _ in range(50)]
        for _ in range(2)
    )
    assert word_errors(references, outputs).rate == pytest.approx(100 * jiwer.wer(references, outputs))
    assert character_errors(references, outputs).rate == pytest.approx(100 * jiwer.cer(references, outputs))


def test_the_interval_has_the_binomial_width():
    low, high = Errors(np.arange(1000) % 5 == 0, np.ones(1000)).interval()
    assert (low, high) == pytest.approx((20 - 2.48, 20 + 2.48), abs=0.25)


def test_sessions_are_scored_apart_and_missing_trials_are_refused():
    items = [Utterance(name, sentence="one two", labels={"session": name}) for name in "ab"]
    references, rows = (
        Utterances("references", "candidates", items),
        [{"id": "b", "text": "one"}, {"id": "a", "text": "One, two"}],
    )
    summary = summarise(rows, references)
    assert (summary["wer"], summary["sessions"]["a"]["wer"], summary["sessions"]["b"]["wer"]) == (25, 0, 50)
    with pytest.raises(InputError, match="have no output"):
        summarise(rows[:1], references)


def test_the_real_phoneme_error_rate(samples):
    table = read_input(samples / "intracortical/t15_recognized.tsv")
    rows = [{"id": item.id, "text": "", "phonemes": " ".join(item.recognised[0])} for item in table]
    assert summarise(rows, table)["per"] == pytest.approx(10.0, abs=0.05)
