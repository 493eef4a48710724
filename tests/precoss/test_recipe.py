import json

import numpy as np
import pytest
import soundfile

from neuro2text.cli import main
from neuro2text.io.tables import read_jsonl


def run(data, out, *settings):
    assert (
        main(["run", "precoss", "--data", str(data), "--out", str(out), *(f"--set={each}" for each in settings)]) == 0
    )
    return json.loads((out / "results.json").read_text()), read_jsonl(out / "predictions.jsonl")


def test_the_recipe_runs_on_a_table_and_its_scores_can_be_recomputed(tmp_path, chant):
    audio, times = chant
    soundfile.write(tmp_path / "a $b$.wav", audio, 16000)
    lines = [f"a $b$.wav\t{start}\t{end}\t$\\bad{{$\n" for start, end in times]
    (tmp_path / "times.tsv").write_text("Audio\tStart\tEnd\tSyllable\n" + "".join(lines))
    results, (row,) = run(tmp_path / "times.tsv", tmp_path / "out")
    assert list(results["score"]) == [*"ABCDEF", "A'"]
    assert list(results["compressed"]) == ["2", "3"]
    right = sum(
        max(min(end, row["spans"][unit][1]) - max(start, row["spans"][unit][0]), 0)
        for start, end, unit in row["variants"]["A"]["segments"]
        if unit < len(times)
    )
    assert results["score"]["A"] == pytest.approx(100 * right / row["spans"][-1][1])
    assert "no open-vocabulary recogniser" in (tmp_path / "out" / "report.html").read_text()


def test_on_real_speech_the_reset_helps_and_tuning_sentences_stay_out(samples, tmp_path):
    results, rows = run(samples / "arctic", tmp_path, "sentences=12", "variants=A,E", "compressions=[]")
    assert (results["left_out"], rows[0]["id"]) == (30, "arctic_a0031")
    assert results["score"]["A"] > results["score"]["E"] > results["chance"]
    assert np.isfinite(list(results["bic"].values())).all()
