import lzma

import numpy as np
import pytest

from neuro2text.errors import InputError
from neuro2text.lm.build import build_lm, import_lm, prune_lm
from neuro2text.lm.config import LmConfig
from neuro2text.lm.store import LanguageModel

LINES = ["The cat sat.", "Mr. Smith sat on the mat!", "Where is the dog?"]


def built(tmp_path, *sources, exclude=(), **options):
    build_lm(sources, tmp_path / "lm", LmConfig(**options), exclude)
    return LanguageModel.load(tmp_path / "lm")


def written(tmp_path, text, name="text.txt"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def test_every_kind_of_source_gives_the_same_model(tmp_path):
    datasets = pytest.importorskip("datasets")
    expected = built(tmp_path, written(tmp_path, "\n".join(LINES))).ngram.log_prob.copy()
    (tmp_path / "text.xz").write_bytes(lzma.compress("\r\n\r\n".join(LINES).encode("utf-8-sig")))
    splits = {"train": LINES, "test": ["A leak"]}
    saved = datasets.DatasetDict({name: datasets.Dataset.from_dict({"text": lines}) for name, lines in splits.items()})
    saved.save_to_disk(tmp_path / "dataset")
    for source in (
        tmp_path / "text.xz",
        tmp_path / "dataset",
        written(tmp_path, " ".join(LINES), "paragraph.txt"),
        written(tmp_path, "id;Sentence\n" + "\n".join(f"7;{line}" for line in LINES), "table.csv"),
    ):
        np.testing.assert_array_equal(built(tmp_path, source).ngram.log_prob, expected)


def test_excluded_sentences_leave_no_trace(tmp_path):
    expected = built(tmp_path, written(tmp_path, "\n".join(LINES)))
    leaks = ["ZEBRAS run!", "The cat sat. Zebras run.", "well a quick brown fox jumps over it i think", *LINES[1:]]
    model = built(
        tmp_path,
        written(tmp_path, "\n".join(leaks)),
        exclude=["zebras run", "A quick brown fox jumps over it.", "the dog"],
    )
    assert model.words == expected.words
    np.testing.assert_array_equal(model.ngram.log_prob, expected.ngram.log_prob)


def test_a_closed_vocabulary_has_its_words_and_no_others(tmp_path):
    vocabulary = written(tmp_path, "The, cat,\nbird\n", "words.txt")
    model = built(tmp_path, written(tmp_path, "\n".join(LINES)), vocabulary=vocabulary)
    assert set(model.pronunciations.texts) == {"the", "cat", "bird"}


def test_text_without_sentences_is_refused_and_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="no sentences"):
        built(tmp_path, written(tmp_path, "\n...\n"))
    assert [path.name for path in tmp_path.iterdir()] == ["text.txt"]


def test_any_damaged_file_is_refused(tmp_path):
    built(tmp_path, written(tmp_path, "\n".join(LINES)))
    for path in (tmp_path / "lm").iterdir():
        whole = path.read_bytes()
        path.write_bytes(whole[:-3] + b"\x7f" + whole[-2:])
        with pytest.raises(InputError):
            LanguageModel.load(tmp_path / "lm")
        path.write_bytes(whole)


@pytest.mark.parametrize("name", ["small.arpa", "small_pruned.arpa.gz", "small.probing.bin", "small.trie.bin"])
def test_imported_models_score_as_kenlm_does(samples, tmp_path, name):
    kenlm = pytest.importorskip("kenlm")
    source = samples / "ngram" / name
    if name.endswith(".gz"):
        import gzip

        (plain := tmp_path / "plain.arpa").write_bytes(gzip.decompress(source.read_bytes()))
    peer = kenlm.Model(str(plain if name.endswith(".gz") else source))
    import_lm(source, tmp_path / "lm", LmConfig())
    sentences = ["she is my best friend", "friend my the is", "what zebra is that", ""]
    scores = LanguageModel.load(tmp_path / "lm").scores(sentences)
    np.testing.assert_allclose(scores, [peer.score(sentence) for sentence in sentences], atol=1e-4)


def test_pruning_counts_the_whole_folder(samples, tmp_path):
    built(tmp_path, samples / "ngram/small.txt")
    prune_lm(tmp_path / "lm", tmp_path / "small", 0.3)
    assert 0.29e6 < sum(path.stat().st_size for path in (tmp_path / "small").iterdir()) <= 0.3e6
