import json

import numpy as np
import pytest

from neuro2text import Corpus
from neuro2text.cli import main
from neuro2text.corpus.readers.arctic import read_recordings
from neuro2text.errors import InputError
from neuro2text.io.audio import read_audio
from neuro2text.io.tables import read_jsonl
from neuro2text.voice.distortion import mcd
from neuro2text.voice.mel import MelDefinition, log_mel

TINY = [
    "simulator.electrodes=8",
    "simulator.test_share=0.25",
    "train.steps=2",
    "train.validations=1",
    "control_steps=2",
]


@pytest.fixture(autouse=True)
def quick_listener(monkeypatch):
    """Whisper is slow, and has a test of its own."""
    for module in ("voice_steps", "voice_branch"):
        monkeypatch.setattr(f"neuro2text.stages.{module}.Recogniser", lambda _: lambda sounds, _: ["a"] * len(sounds))


@pytest.fixture
def speaker(samples, tmp_path):
    """The eight shortest recordings."""
    rows = sorted(read_jsonl(samples / "arctic" / "alignments.jsonl"), key=lambda row: row["duration"])[:8]
    (folder := tmp_path / "speaker").mkdir()
    (folder / "alignments.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "audio").symlink_to(samples / "arctic" / "audio")
    return folder


def test_the_recipe_saves_what_recomputes_its_scores(speaker, tmp_path):
    pytest.importorskip("piper")
    out = tmp_path / "run"
    settings = [f"--set={setting}" for setting in (*TINY, "also=[withheld, unaligned]")]
    assert main(["run", "arctic", "--data", str(speaker), "--out", str(out), *settings]) == 0
    results = json.loads((out / "results.json").read_text())
    rows = [row for row in read_jsonl(out / "aligned" / "predictions.jsonl") if row["system"] == "ridge"]
    assert [row["id"] for row in rows] == Corpus.open(out / "corpus").select("test").column("id")

    def mel(path):
        return log_mel(read_audio(path, 16000), 16000, MelDefinition())

    again = [mcd(mel(out / "aligned" / row["file"]), mel(speaker / "audio" / f"{row['id']}.flac")) for row in rows]
    assert results["ridge_mcd"] == pytest.approx(np.mean(again), abs=0.1)
    assert results["ceiling_stoi"] > 0.9 > results["stoi"] and results["ceiling_mcd"] < 3 < results["mcd"]
    for name in ("withheld", "unaligned"):
        assert results[name]["ceiling_mcd_dtw"] < 3 < results[name]["mcd_dtw"]
    assert (out / "report.html").read_text().count("<audio") == 20


def test_the_demo_gains_a_voice_only_where_piper_is(tmp_path, monkeypatch, caplog):
    pytest.importorskip("piper")
    words = ["be", "go", "hi", "me", "no", "so", "up", "we", "you", "yes", "it", "on"]
    (tmp_path / "text.txt").write_text("\n".join(words))
    simulator = f"simulator={{text: {tmp_path / 'text.txt'}, sessions: 1, train: 8, val: 2, test: 2, electrodes: 8}}"
    settings = [simulator, "rescorer=null", "train={steps: 3, validations: 1}", "lm.model_written=false"]
    command = ["run", "demo", "--out", str(tmp_path / "run"), *(f"--set={setting}" for setting in settings)]
    with monkeypatch.context() as patch:
        patch.setattr("neuro2text.stages.voice_branch.find_spec", lambda name: None)
        assert main(command) == 0
    before = json.loads((tmp_path / "run" / "results.json").read_text())
    assert "voice" not in before and caplog.text.count("Skipping the voice") == 1
    assert main(command) == 0
    after = json.loads((tmp_path / "run" / "results.json").read_text())
    assert after["wer"] == before["wer"] and after["voice"]["ceiling_mcd_dtw"] < after["voice"]["mcd_dtw"]


def test_simulated_channels_follow_the_real_speech(speaker, tmp_path):
    assert main(["prepare", "arctic", str(speaker), "--out", str(tmp_path / "corpus")]) == 0
    corpus = Corpus.open(tmp_path / "corpus")
    for trial, recording in zip(corpus, read_recordings(speaker), strict=True):
        assert len(trial.features) == pytest.approx(len(trial.audio) / 320, abs=1)
        assert trial.phonemes.count("SIL") == len(recording.words)
    signal = np.concatenate([trial.features for trial in corpus])
    bins = (np.resize(trial.audio, (len(trial.features), 320)) for trial in corpus)
    level = np.concatenate([np.log(np.square(samples).mean(1) + 1e-9) for samples in bins])
    strongest = [np.abs(np.corrcoef(np.roll(level, lag), signal.T)[0, 1:]).max() for lag in (-5, 0, 5)]
    assert max(strongest) == strongest[1] > 0.4 and corpus.info.simulated


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"id": "gone"}, "no sound file"),
        ({"id": "../x"}, "not a file name"),
        ({"phones": [["a", 2, 1]]}, "out of order"),
    ],
)
def test_a_broken_alignment_is_named(speaker, row, cause):
    first = read_jsonl(speaker / "alignments.jsonl")[0]
    (speaker / "alignments.jsonl").write_text(json.dumps(first | row))
    with pytest.raises(InputError, match=cause):
        read_recordings(speaker)
