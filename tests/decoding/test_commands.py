import json
import subprocess
import sys

import numpy as np
import pytest

from neuro2text.cli import main
from neuro2text.io.tables import read_jsonl
from neuro2text.text.greedy import greedy_tokens
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import TOKENS


def run(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture
def posteriors(tmp_path, sentences, spoken):
    trials = [spoken(text, 2, seed) for seed, text in enumerate(sentences[:12])]
    arrays = {"log_probs": np.concatenate(trials), "lengths": [len(trial) for trial in trials], "tokens": TOKENS}
    np.savez(tmp_path / "posteriors.npz", **arrays, sentences=sentences[:12])
    np.savez(tmp_path / "unlabelled.npz", **arrays)
    return tmp_path / "posteriors.npz"


def test_tune_decode_score_and_submit(posteriors, lm, sentences, tmp_path, capsys):
    settings, out, lists = tmp_path / "settings.yaml", tmp_path / "out.jsonl", tmp_path / "nbest.jsonl"
    assert run("tune", posteriors, "--lm", lm, "--out", settings) == 0
    decode = ["decode", "--lm", lm, "--settings", settings]
    assert (
        run(
            *decode,
            tmp_path / "unlabelled.npz",
            "--out",
            out,
            "--nbest-out",
            lists,
            "--posteriors-out",
            tmp_path / "p.npz",
        )
        == 0
    )
    assert [row["text"] for row in read_jsonl(out)] == sentences[:12]
    for again in ([lists], [tmp_path / "p.npz"]):
        assert run(*decode, *again, "--out", tmp_path / "again.jsonl") == 0
        assert [row["text"] for row in read_jsonl(tmp_path / "again.jsonl")] == sentences[:12]
    assert run("decode", out, tmp_path / "again.jsonl", "--out", tmp_path / "merged.jsonl") == 0
    capsys.readouterr()
    assert run("score", tmp_path / "merged.jsonl", posteriors, "--lm", lm, "--nbest", lists, "--baseline", out) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["wer"], scores["oracle_wer"], scores["oov_rate"], scores["against_baseline"]["wer_change"]) == (
        0,
        0,
        0,
        0,
    )
    assert run("submit", "t15", out, "--out", tmp_path / "t15.csv") == 0
    assert (tmp_path / "t15.csv").read_text().split("\n")[:2] == ["id,text", f"0,{sentences[0]}"]


def test_a_phoneme_table_as_a_spreadsheet_saves_it(lm, sentences, tmp_path):
    lines = [f"t{index};{' '.join(english().phonemes(text)).lower()}" for index, text in enumerate(sentences[:3])]
    (tmp_path / "table.csv").write_text(
        "\r\n".join(["Day one", "ID;Phonemes", *lines, "t3;", ";"]), encoding="utf-8-sig"
    )
    assert run("decode", tmp_path / "table.csv", "--lm", lm, "--out", tmp_path / "out.jsonl") == 0
    rows = read_jsonl(tmp_path / "out.jsonl")
    assert [(row["id"], row["text"]) for row in rows[:3]] == [(f"t{i}", text) for i, text in enumerate(sentences[:3])]
    assert (rows[0]["phonemes"], rows[3]["text"]) == (" ".join(english().phonemes(sentences[0])), "")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tsv", "id\tphonemes\n1\tAY SIL\n1\tAY SIL\n", "id 1 is used 2 times"),
        ("a.tsv", "id\tphonemes\n1\tAY QQ SIL\n", "id 1: 'QQ' is not one of"),
        ("a.tsv", "id\tsentence\n1\thello\n", "no header line with the columns phonemes"),
        ("a.tsv", "id\tphonemes\n", "no trials"),
        ("a.jsonl", '{"id": 1, "texts": []}\n', "no candidate texts"),
        ("a.jsonl", '{"id": 1, "texts": ["a"\n', "line 1"),
        ("a.npz", "not an archive", "cannot read it"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(lm, tmp_path, capsys, name, content, cause):
    (tmp_path / name).write_text(content)
    assert run("decode", tmp_path / name, "--lm", lm, "--out", tmp_path / "out.jsonl") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line
    assert cause in line
    assert not (tmp_path / "out.jsonl").exists()


def test_an_input_is_never_overwritten(posteriors, lm):
    before = posteriors.read_bytes()
    assert run("decode", posteriors, "--lm", lm, "--out", posteriors) == 1
    assert posteriors.read_bytes() == before


def test_decoding_posteriors_does_not_import_torch(posteriors, lm, tmp_path):
    code = "import sys; from neuro2text.cli import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    arguments = ["decode", posteriors, "--lm", lm, "--out", tmp_path / "out.jsonl"]
    assert subprocess.run([sys.executable, "-c", code, *map(str, arguments)], check=False).returncode == 0


@pytest.mark.parametrize("lab", ["t12", "t15"])
def test_the_real_trials_go_from_their_files_to_text(samples, lm, sentences, tmp_path, lab):
    source = samples / "intracortical/t12_trial.npz"
    if lab == "t15":
        assert run("prepare", "t15", samples / "intracortical/t15_release", "--out", source := tmp_path / "corpus") == 0
    assert run("import-model", samples / "checkpoints" / lab, "--out", tmp_path / "model") == 0
    assert run("decode", source, "--model", tmp_path / "model", "--lm", lm, "--out", tmp_path / "out.jsonl") == 0
    (row,) = read_jsonl(tmp_path / "out.jsonl")
    assert set(row["text"].split()) <= set(" ".join(sentences).split())
    assert row["phonemes"].split() == greedy_tokens(
        np.load(samples / "checkpoints" / lab / "expected_logits.npy"), TOKENS
    )
