import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch

from neuro2text import InputError, Model, Trial
from neuro2text.cli import main
from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.io.config import load_config
from neuro2text.io.tables import read_jsonl
from neuro2text.models.config import ModelSpec
from neuro2text.text.pronounce import english
from neuro2text.training import targets
from neuro2text.training.config import TrainConfig
from neuro2text.training.train import train
from neuro2text.voice.distortion import correlation, mel_correlation
from neuro2text.voice.mel import MelDefinition, log_mel
from neuro2text.voice.vocoders import GriffinLim

TONES = {"B": 300, "M": 700, "S": 1500, "IY": 2800, "OW": 5000, "SIL": 0}
SMALL = [
    *("steps=70", "validations=1", "batch_size=8", "optimiser.lr=0.01", "optimiser.warmup_steps=5", "augment.masks=0"),
    "model={patch: {stride: 2}, encoder: {width: 32, layers: 2, lookahead: 2}}",
    "model.regression.decoder={width: 32, layers: 1}",
]


def sound_of(phonemes, frames):
    """Each phoneme is a tone, which lasts its number of 20 ms frames."""
    hertz = np.repeat([0, *map(TONES.get, phonemes), 0], 320 * np.asarray(frames))
    hiss = np.random.default_rng(0).normal(0, 1e-3, len(hertz))
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(len(hertz)) / 16000) + hiss).astype(np.float32)


def evenly_spoken(text):
    phonemes = english().phonemes(text)
    return sound_of(phonemes, [6] * (len(phonemes) + 2))


@pytest.fixture(scope="module")
def trials():
    generator, found = np.random.default_rng(0), []
    patterns = dict(zip(TONES, generator.normal(size=(len(TONES), 12)), strict=True))
    for index in range(56):
        text = " ".join(generator.choice(["be", "me", "so", "mow", "see"], 2))
        phonemes = english().phonemes(text)
        frames = generator.integers(4, 11, len(phonemes) + 2)
        frames[generator.choice([0, -1])] += 20  # so that an even stretch of other audio would be wrong
        signal = np.repeat([patterns[token] for token in ("SIL", *phonemes, "SIL")], frames, 0)
        signal = (signal + generator.normal(0, 0.3, signal.shape)).astype(np.float32)
        split = "train" if index < 40 else "val" if index < 48 else "test"
        audio = {"audio": sound_of(phonemes, frames), "audio_rate": 16000}
        found.append(Trial(f"trial{index}", signal, 50, text=text, split=split, **audio))
    return found


def trained(trials, folder, *settings):
    corpus = write_corpus(trials, folder / "corpus", CorpusInfo.numbered(12))
    return train(corpus, folder / "model", load_config(TrainConfig, None, [*SMALL, *settings]))


def likeness(model, trials):
    """The share of the unseen trials' sounding frames that get the tone that is truly in step with the signal."""
    ours = np.concatenate(model.trial_frames(trials[48:]))
    true = np.concatenate([log_mel(trial.audio, 16000, MelDefinition()) for trial in trials[48:]])
    return np.mean((ours.argmax(1) == true.argmax(1))[true.max(1) > -1])


@pytest.fixture(scope="module")
def voice(trials, tmp_path_factory):
    """Trained on audio that starts 0.3 s before the signal."""
    early = [replace(trial, audio=np.pad(trial.audio, (4800, 0)), audio_offset=-0.3) for trial in trials]
    trained(early, folder := tmp_path_factory.mktemp("voice"), "steps=100")
    return folder


def test_aligned_audio_is_learned_beside_the_phonemes(voice, trials):
    model = Model.load(voice / "model")
    assert likeness(model, trials) > 0.7
    assert json.loads((voice / "model" / "training.json").read_text())["val_error"] < 25


def test_audio_at_other_timing_is_learned_on_the_signals_timeline(trials, tmp_path):
    retimed = [replace(trial, audio=evenly_spoken(trial.text)) for trial in trials]
    model = trained(retimed, tmp_path, "model.regression.audio=unaligned", "steps=140")
    assert likeness(model, trials) > 0.6  # a frame-wise loss gets about a quarter right


def test_a_base_model_keeps_its_text_and_gains_a_voice_from_prompts(voice, trials, tmp_path, monkeypatch):
    class Tones:
        rate = 16000

        def __init__(self, voice, cache):
            self.say_all = lambda texts: map(evenly_spoken, texts)

    monkeypatch.setattr(targets, "Tts", Tones)
    silent, base = [replace(trial, audio=None, audio_rate=None) for trial in trials], Model.load(voice / "model")
    head = "model={regression: {audio: tts, decoder: {width: 32, layers: 2}}}"
    model = trained(silent, tmp_path, head, f"base={voice / 'model'}")
    np.testing.assert_array_equal(model.log_probs(trials[50].features), base.log_probs(trials[50].features))
    for trial, mel in zip(trials[48:], model.trial_frames(trials[48:]), strict=True):
        hertz = [tone for tone in map(TONES.get, english().phonemes(trial.text)) if tone]
        bands = [log_mel(sound_of([name], [0, 9, 0]), 16000, MelDefinition())[5].argmax() for name in TONES]
        peaks = {tone: mel[:, band] for tone, band in zip(TONES.values(), bands, strict=True) if tone}
        said, unsaid = ([peaks[tone].max() for tone in peaks if (tone in hertz) == side] for side in (True, False))
        assert np.mean(said) > np.mean(unsaid) + 2
    with pytest.raises(InputError, match="no audio; --voice tts"):
        trained(silent, tmp_path)


def test_an_envelope_is_learned_alone_without_labels(trials, tmp_path):
    lagging = [
        replace(trial, text=None, audio=50 + 9 * np.roll(trial.features[:, 3], 1), audio_rate=50) for trial in trials
    ]
    head = "model.regression={target: envelope, loss: correlation, decoder: null}"
    model = trained(lagging, tmp_path, head, "model.head.kind=none", "augment.noise=0")
    [envelope] = model.trial_frames(lagging[-1:])
    assert envelope.shape == (len(lagging[-1].features), 1) and correlation(envelope[:, 0], lagging[-1].audio) > 0.9
    for use, cause in ((model.log_probs, "no tokens"), (model.mel, "not mel frames")):
        with pytest.raises(InputError, match=cause):
            use(lagging[0].features)


@pytest.mark.parametrize(("stride", "lookahead"), [(1, 0), (3, 0), (4, 2)])
def test_mel_frames_ignore_the_batch_and_look_no_further_than_they_say(stride, lookahead):
    torch.manual_seed(0)
    layers = {"width": 16, "layers": 2, "dropout": 0, "lookahead": lookahead}
    config = {"input": {"kind": "none"}, "patch": {"size": stride, "stride": stride}, "encoder": layers}
    facts = {"rate": 50, "channels": ["a", "b"], "sessions": [""], "tokens": ["<blank>", "A"]}
    model = Model(ModelSpec.model_validate(facts | {"model": config | {"regression": {"decoder": layers}}}))
    signal = np.random.default_rng(0).normal(size=(61, 2)).astype(np.float32)
    parts = [signal, signal[:1], signal[:36]]
    mels = model.trial_frames([Trial("t", part, 50) for part in parts])
    assert [len(mel) for mel in mels] == [77, 2, 45]
    for part, mel in zip(parts, mels, strict=True):
        np.testing.assert_allclose(model.mel(part), mel, atol=1e-4)
    same = np.isclose(mels[0][:45], mels[2], atol=1e-5).all(1)
    assert same[: (36 - 2 * lookahead * stride) * 5 // 4].all() and same.all() == (lookahead == 0)


def test_a_model_of_format_version_1_opens_and_has_no_voice(trials, tmp_path):
    model = trained(trials[:4], tmp_path, "model.regression=null", "steps=1")
    config, manifest = (tmp_path / "model" / name for name in ("config.json", "neuro2text.json"))
    spec = json.loads(config.read_text())
    del spec["model"]["regression"], spec["raw"], spec["phrases"]
    config.write_text(json.dumps(spec))
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 1}))
    old = Model.load(tmp_path / "model")
    np.testing.assert_array_equal(old.log_probs(trials[9].features), model.log_probs(trials[9].features))
    with pytest.raises(InputError, match="has no voice"):
        old.mel(trials[9].features)


def test_speak_writes_a_file_a_trial_and_never_swaps_the_vocoder(voice, trials, tmp_path, capsys):
    command = ["speak", str(voice / "corpus"), "--model", str(voice / "model"), "--out", str(tmp_path / "out")]
    assert main([*command, "--vocoder", str(tmp_path)]) == 1
    assert "hyperparams.yaml" in capsys.readouterr().err and not (tmp_path / "out").exists()
    assert main([*command, "--vocoder", "griffin-lim", "--split", "test"]) == 0
    for row, trial in zip(read_jsonl(tmp_path / "out" / "speech.jsonl"), trials[48:], strict=True):
        sound, rate = soundfile.read(tmp_path / "out" / row["file"])
        assert row["id"] == trial.id and len(sound) == 256 * np.ceil(1.25 * len(trial.features))
        assert mel_correlation(*(log_mel(one, rate, MelDefinition()) for one in (sound, trial.audio))) > 0.5


def test_speak_scales_a_new_raw_session_as_decode_does(tmp_path):
    noise = np.random.default_rng(0).normal(size=(10, 500, 2)).astype(np.float32)
    audio = {"audio": evenly_spoken("be"), "audio_rate": 16000}
    known = [Trial(f"t{index}", one, 500, text="be", session="monday", **audio) for index, one in enumerate(noise[:5])]
    config = load_config(TrainConfig, None, ["steps=2", "model.regression.audio=aligned"])
    model = train(write_corpus(known, tmp_path / "raw", CorpusInfo.numbered(2)), tmp_path / "model", config)
    louder = [Trial(f"t{index}", 100 * one, 500, session="friday") for index, one in enumerate(noise[5:])]
    later = write_corpus(louder, tmp_path / "later", CorpusInfo.numbered(2))
    command = ["speak", str(later.path), "--model", str(tmp_path / "model"), "--out", str(tmp_path / "out")]
    mels = [one.trial_frames(later)[0] for one in (model.with_session("friday", later), model)]
    assert abs(mels[0] - mels[1]).mean() > 0.1
    for mel, options in zip(mels, ([], ["--no-calibration"]), strict=True):
        assert main([*command, "--vocoder", "griffin-lim", *options]) == 0
        sound, _ = soundfile.read(tmp_path / "out" / "t0.wav")
        np.testing.assert_allclose(sound, GriffinLim(MelDefinition())(mel), atol=1e-4)


def test_decoded_text_is_spoken_and_labelled_as_text(tmp_path):
    pytest.importorskip("piper")
    from neuro2text.text.normalise import normalise
    from neuro2text.voice.recogniser import Recogniser

    (tmp_path / "decoded.jsonl").write_text('{"id": "a", "text": "i would like some water"}\n{"id": "b", "text": ""}\n')
    assert main(["speak", str(tmp_path / "decoded.jsonl"), "--from-text", "--out", str(tmp_path / "out")]) == 0
    with soundfile.SoundFile(tmp_path / "out" / "a.wav") as file:
        assert "not from the signal" in file.comment
        [heard] = Recogniser("openai/whisper-tiny")([file.read()], file.samplerate)
    assert normalise(heard) == "i would like some water"
    assert not soundfile.read(tmp_path / "out" / "b.wav")[0].any()
