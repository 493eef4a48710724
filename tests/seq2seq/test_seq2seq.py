import itertools
import json

import numpy as np
import pytest
import torch

from neuro2text.cli import main
from neuro2text.seq2seq.model import Entry, Seq2Seq
from neuro2text.seq2seq.network import END, NetworkConfig
from neuro2text.seq2seq.symbols import Heard
from neuro2text.text.pronounce import english

PARTS = [("we", "they", "you", "people"), ("buy", "pack", "bake", "see"), ("two pies", "the bread", "beans too")]
SENTENCES = [" ".join(words) for words in itertools.product(*PARTS)]
SMALL = ["network.width=32", "network.encoder_layers=1", "network.decoder_layers=1"]
QUICK = ["steps=150", "batch_size=16", "lr=0.01", "warmup_steps=10"]


@pytest.fixture
def random_model():
    torch.manual_seed(0)
    entries = [Entry("", (), 3), Entry("we", ("W", "IY"), 2), Entry("go", ("G", "OW"), 1)]
    return Seq2Seq(NetworkConfig(width=16, learned_words=2), entries)


def next_word_log_probs(model, strings, words):
    network, heard = model.network, Heard.of(strings, model.device)
    vectors = network.word_vectors(torch.arange(len(model.entries), device=model.device))
    states = network.decode(
        vectors[[END, *words]].expand(len(strings), -1, -1), network.encode(heard), heard.word_numbers
    )
    return (states @ vectors.T + network.log_frequencies).log_softmax(-1).detach().cpu()


def test_a_wide_beam_equals_brute_force(random_model):
    string, truth = ["W", "IY", "SIL"], {}
    for words in [words for length in range(6) for words in itertools.product([1, 2], repeat=length)]:
        log_probs = next_word_log_probs(random_model, [string], words)[0]
        text = " ".join(random_model.entries[word].word for word in words)
        truth[text] = sum(log_probs[place, word].item() for place, word in enumerate([*words, END]))
    (found,) = random_model.candidates([string], 32)
    assert list(found) == sorted(truth, key=truth.get, reverse=True)[:32]
    np.testing.assert_allclose(list(found.values()), [truth[text] for text in found], atol=1e-4)


def test_padding_changes_nothing(random_model):
    strings = [["G", "OW"], [], ["W", "IY", "SIL", "SIL", "G", "OW", "SIL", "G"]]
    alone = torch.cat([next_word_log_probs(random_model, [string], [1, 2]) for string in strings])
    torch.testing.assert_close(next_word_log_probs(random_model, strings, [1, 2]), alone, atol=1e-4, rtol=0)


def write_table(path, sentences):
    """A recogniser that always hears EY as AE and swaps B with P, so that "bake" sounds just like "pack"."""
    planted = {"EY": "AE", "B": "P", "P": "B"}
    heard = [" ".join(planted.get(phone, phone) for phone in english().phonemes(text)) for text in sentences]
    path.write_text("\n".join(["sentence\tphonemes", *map("\t".join, zip(sentences, heard, strict=True))]))


def run(*arguments, settings=()):
    return main(["seq2seq", *map(str, arguments), *(f"--set={setting}" for setting in settings)])


def test_learned_errors_are_undone_in_unseen_sentences(tmp_path):
    text, errors, test, out = (tmp_path / name for name in ("text.txt", "errors.tsv", "test.tsv", "out.jsonl"))
    unseen = ["we bake two pies", "people pack beans too", "they buy the bread"]
    text.write_text("\n".join([*SENTENCES, "zebras"]))
    write_table(errors, ["big pay day baby", "paper bay", "happy babies play"] * 30 + ["zebras"])
    write_table(test, unseen)

    def decoded(model):
        assert run("decode", test, "--model", model, "--out", out) == 0
        return [json.loads(line)["texts"][0] for line in out.read_text().splitlines()]

    generic, adapted = tmp_path / "generic", tmp_path / "adapted"
    assert run("train", text, "--out", generic, "--exclude", test, settings=SMALL + QUICK) == 0
    assert decoded(generic)[0] == "we pack two pies"
    options = ["--start-from", generic, "--errors", errors, "--exclude", test]
    assert run("train", text, "--out", adapted, *options, settings=QUICK) == 0
    assert decoded(adapted) == unseen

    assert run("train", text, "--out", adapted, "--errors", errors, settings=[*SMALL, "steps=1"]) == 0
    assert "zebras" not in [entry.word for entry in Seq2Seq.load(adapted).entries]


def test_bad_input_gets_one_line_and_no_output(random_model, tmp_path, capsys):
    model, table, out = tmp_path / "model", tmp_path / "heard.tsv", tmp_path / "out"
    random_model.save(model)
    random_model.network.features.data[0] = torch.nan
    random_model.save(tmp_path / "broken")
    table.write_text("id\tphonemes\nfirst\tW QQ SIL\n")
    (tmp_path / "text.txt").write_text("words that it never met")
    for arguments, cause in [
        (["decode", table, "--model", model], "id first: 'QQ' is not"),
        (["decode", table, "--model", tmp_path / "broken"], "weights hold NaN"),
        (["train", tmp_path / "text.txt", "--set", f"network.width={2**44}"], "out of memory"),
        (["train", tmp_path / "lm.arpa.gz"], "lm import"),
        (["decode", table, "--model", tmp_path], "not a neuro2text seq2seq model"),
        (["train", tmp_path / "text.txt", "--errors", table], "no reference sentences"),
        (["train", tmp_path / "text.txt", "--start-from", model], "no sentence has only"),
        (["train", tmp_path / "text.txt", "--start-from", model, "--set", "network.width=8"], "cannot be set"),
    ]:
        assert run(*arguments, "--out", out) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line and not out.exists()
