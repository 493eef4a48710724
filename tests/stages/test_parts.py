import numpy as np
import pytest

from neuro2text import InputError, Trial
from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.stages.parts import divide


def make_corpus(path, test_text, counts=(("train", 20), ("val", 2), ("test", 2))):
    trials = [
        Trial(
            f"{day}{split}{n}",
            np.ones((3, 1)),
            50,
            text=test_text if split == "test" else "hi",
            session=day,
            split=split,
        )
        for day in "ab"
        for split, count in counts
        for n in range(count)
    ]
    return write_corpus(trials, path, CorpusInfo.numbered(1))


def test_a_labelled_test_split_is_scored_and_val_tunes(tmp_path):
    parts = divide(make_corpus(tmp_path, "hi"), 300)
    assert parts.development.column("split") == ["val"] * 4
    assert parts.scored.column("split") == ["test"] * 4
    assert (len(parts.train), len(parts.unlabelled)) == (40, 0)
    assert not set(parts.for_training.column("id")) & set(parts.scored.column("id"))


def test_where_val_is_scored_the_ends_of_the_training_sessions_tune(tmp_path):
    corpus = make_corpus(tmp_path, None)
    parts = divide(corpus, 300)
    assert parts.development.column("id") == ["atrain18", "atrain19", "btrain18", "btrain19"]
    assert parts.for_training.select("val").column("id") == parts.development.column("id")
    assert parts.for_training.select("train").column("id") == parts.train.column("id")
    assert parts.scored.column("split") == ["val"] * 4
    assert sorted(id for part in (parts.train, *parts.decoded.values()) for id in part.column("id")) == sorted(
        corpus.column("id")
    )
    assert divide(corpus, 2).development.column("id") == ["atrain19", "btrain19"]


def test_a_corpus_with_nothing_to_score_is_refused(tmp_path):
    with pytest.raises(InputError, match="val or test trials to score"):
        divide(make_corpus(tmp_path, None, [("train", 5), ("test", 1)]), 300)
