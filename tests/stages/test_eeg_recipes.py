import json

import jiwer
import numpy as np
import pytest

from neuro2text.cli import main
from neuro2text.corpus.simulator.scalp import ScalpConfig
from neuro2text.corpus.simulator.scalp_layouts import simulate_scalp_release
from neuro2text.corpus.store import Corpus
from neuro2text.io.tables import read_jsonl
from neuro2text.stages.eeg_recipe import EegRecipe
from neuro2text.voice.distortion import mcd
from neuro2text.voice.mel import MelDefinition, log_mel

NOTHING = {"word": 0, "speech": 0, "identity": 0, "locking": 0}
WORDS = ["words.conditions=[fixation,imagined]", "words.categories=false"]
SPEAKER = ["speaker.conditions=[rest]", "speaker.published=null", "speaker.split.by=run"]
SPEECH = ["speech.methods=[csp-lda]", "speech.speech=[imagined]"]
CONTRASTS = ["contrasts.bands=[[8,13]]", "contrasts.channels=[F3,T7]"]
TRANSDUCTION = ["transduction.conditions=[overt]", "transduction.models=[bilstm]", "transduction.wavs=1"]


def run(recipe, folder, *settings):
    words = ["run", recipe, "--data", str(folder / "release"), "--out", str(folder / "out")]
    assert not main([*words, *(word for setting in settings for word in ("--set", setting))])
    return json.loads((folder / "out" / "results.json").read_text())


def only(*analyses):
    names = "words", "speaker", "contrasts", "speech", "transduction"
    return [f"{name}=null" for name in names if name not in analyses]


def found(results, analysis):
    return {each["condition"] for each in results[analysis]["scores"] if each["verdict"] == "above chance"}


def locked(results):
    return {test["condition"] for test in results["contrasts"]["plv"] if test["p_corrected"] <= 0.05}


@pytest.mark.parametrize("planted", [True, False])
def test_feis_finds_every_planted_effect_and_nothing_else(tmp_path, planted):
    effects = {} if planted else NOTHING
    simulate_scalp_release(ScalpConfig(people=4, repeats=3, seconds=1, **effects), tmp_path / "release", "feis")
    results = run("feis", tmp_path, *WORDS, *SPEAKER, *SPEECH, *only("words", "speaker", "speech"))
    wanted = [{"imagined"}, {"rest"}, {"imagined"}] if planted else [set()] * 3
    assert [found(results, name) for name in ("words", "speaker", "speech")] == wanted
    assert (results["speaker_accuracy"] > 80) == planted and results["simulated"]
    counts = {each["tests"] for name in ("words", "speaker", "speech") for each in results[name]["scores"]}
    assert counts == {results["tests"], results["words"]["conditions"]["imagined"]["tests"]} and len(counts) == 1
    values = [measure.value for measure in EegRecipe.measures(tmp_path / "out")]
    assert values[2] == pytest.approx(results["speaker_accuracy"])


def test_karaone_decodes_text_and_audio_whose_scores_can_be_recomputed(tmp_path):
    simulate_scalp_release(
        ScalpConfig(people=1, repeats=8, seconds=1, word=1.5, locking=1), tmp_path / "release", "karaone"
    )
    settings = [*only("speaker", "contrasts", "transduction"), *CONTRASTS, *TRANSDUCTION, "transduction.steps=120"]
    results = run("karaone", tmp_path, *settings)
    assert locked(results) == {"heard", "imagined", "overt"}
    assert "two or more subjects" in results["speaker"]["skipped"]
    cer, wer, distortion = results["transduction"]["scores"]
    assert {cer["verdict"], wer["verdict"], distortion["verdict"]} == {"above chance"}
    assert distortion["value"] < distortion["floor"]
    rows = read_jsonl(tmp_path / "out" / "transduction" / "predictions.jsonl")
    truths, texts = ([row[key].strip("/") for row in rows] for key in ("truth", "predicted"))
    assert (cer["value"], wer["value"]) == pytest.approx(
        (100 * jiwer.cer(truths, texts), 100 * jiwer.wer(truths, texts))
    )
    corpus = Corpus.open(tmp_path / "out" / "corpus").select("test")
    saved = np.load(tmp_path / "out" / "transduction" / "1-overt-bilstm" / "mels.npz")
    audio = [corpus[corpus.column("id").index(name)].audio for name in saved["id"]]
    pairs = zip(np.split(saved["mel"], saved["lengths"].cumsum()), audio, strict=False)
    again = np.mean([mcd(mel, log_mel(sound, 16000, MelDefinition()), dtw=True) for mel, sound in pairs])
    assert distortion["value"] == pytest.approx(again, rel=0.01)


def test_every_architecture_runs_and_finds_nothing_in_nothing(tmp_path):
    simulate_scalp_release(ScalpConfig(people=1, repeats=3, seconds=1, **NOTHING), tmp_path / "release", "feis")
    settings = [
        *only("contrasts", "transduction"),
        *CONTRASTS,
        "transduction.conditions=[heard]",
        "transduction.steps=4",
    ]
    results = run("feis", tmp_path, *settings)
    assert not locked(results)
    assert len(results["transduction"]["scores"]) == 9 and not found(results, "transduction")


def test_track3_finds_planted_words_and_warns_where_they_leak(tmp_path, monkeypatch):
    monkeypatch.setattr("neuro2text.corpus.simulator.scalp.SPEECH", ("fixation", "imagined"))
    simulate_scalp_release(ScalpConfig(people=2, repeats=16), tmp_path / "release", "track3")
    results = run(
        "track3",
        tmp_path,
        *only("words", "transduction"),
        *WORDS,
        "transduction.models=[residual]",
        "transduction.steps=3",
    )
    assert [each["metric"] for each in results["transduction"]["scores"]] == ["CER", "WER"] * 2  # it has no audio
    assert found(results, "words") == {"fixation", "imagined"}
    assert "can be decoded from the fixation phase" in (tmp_path / "out" / "report.html").read_text()
