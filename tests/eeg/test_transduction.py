import numpy as np

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.eeg.transduction import TransductionConfig, analyse
from neuro2text.io.tables import read_jsonl


def test_texts_that_never_repeat_are_spelt(tmp_path):
    generator, letters = np.random.default_rng(0), np.array(list("abcde"))
    words = list(dict.fromkeys(tuple(generator.permutation(5)[:4]) for _ in range(150)))[:70]
    trials = (
        Trial(
            str(number),
            np.eye(5)[list(word)].repeat(12, 0) + generator.normal(0, 0.1, (48, 5)),
            50,
            2.0 * number,
            "".join(letters[list(word)]),
        )
        for number, word in enumerate(words)
    )
    corpus = write_corpus(trials, tmp_path / "corpus", CorpusInfo.numbered(5))
    cer, _ = analyse(corpus, TransductionConfig(models=("bilstm",), steps=120), tmp_path)["scores"]
    assert cer["verdict"] == "above chance" and cer["value"] < 25 < cer["noise"]
    assert [row["id"] for row in read_jsonl(tmp_path / "predictions.jsonl")] == list(map(str, range(56, 70)))
