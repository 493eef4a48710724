"""The work of the voice stages. Each system's speech is saved as WAV files, and all scores come from those files."""

import json
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from neuro2text.corpus.store import Corpus
from neuro2text.corpus.trial import Trial
from neuro2text.io.audio import read_audio, resample
from neuro2text.io.output import write_json
from neuro2text.io.progress import progress
from neuro2text.io.tables import write_jsonl
from neuro2text.models.calibration import calibrated
from neuro2text.models.config import sized
from neuro2text.models.model import Model
from neuro2text.scoring.controls import partners
from neuro2text.stages.voice_config import VoiceConfig
from neuro2text.text.error_rates import count_errors
from neuro2text.text.tokens import SIL
from neuro2text.training.config import SUMMARY_FILE, TrainConfig
from neuro2text.training.examples import Examples
from neuro2text.training.targets import with_speech
from neuro2text.voice.folder import speech_files, write_speech
from neuro2text.voice.mel import frames_at, log_mel
from neuro2text.voice.recogniser import Recogniser
from neuro2text.voice.ridge import Pair, Ridge
from neuro2text.voice.scores import DEFINITION, acoustic_scores
from neuro2text.voice.tts import Tts
from neuro2text.voice.vocoders import Vocoder, load_vocoder

STEPS_SHARE, MOST_STEPS = 0.75, 4000  # for a voice, of the text model's steps
RIDGE_VAL_TRIALS = 50


def add_voice(trials: Corpus, base: Path, plugin: str | None, config: VoiceConfig, tts_cache: Path, out: Path) -> None:
    from neuro2text.training.train import train

    model = Model.load(base, plugin).spec.model.model_dump() | {"regression": config.regression.model_dump()}
    text_steps = json.loads((base / SUMMARY_FILE).read_bytes())["steps"]
    steps = config.train.steps or min(math.ceil(STEPS_SHARE * text_steps), MOST_STEPS)
    settings = config.train.model_dump() | {"model": model, "base": base, "steps": steps, "tts_cache": tts_cache}
    train(trials, out, TrainConfig.model_validate(settings))


def say(vocoder: Vocoder, ids: Sequence[str], mels: Iterable[np.ndarray], made_from: str, out: Path) -> None:
    write_speech(out, ids, map(vocoder, mels), vocoder.definition.sample_rate, f"{made_from}, through {vocoder.name}")


def speak(
    folder: Path, plugin: str | None, trials: Corpus, scored: Corpus, vocoder_name: str, tts_cache: Path, out: Path
) -> None:
    """The truth, the ceiling, the model and ridge, which learns from the same `trials` as the model did."""
    model, ids = Model.load(folder, plugin), scored.column("id")
    config, vocoder = model.regression_head.config, load_vocoder(vocoder_name, model.mel_definition)
    rate = config.mel.sample_rate
    if config.audio == "tts":
        tts = Tts(config.tts_voice, tts_cache)
        truths = [resample(sound, tts.rate, rate) for sound in tts.say_all(scored.column("text"))]
    else:
        truths = [_recorded(trial, rate, config.audio == "aligned") for trial in scored]
    made_from = f"the prompt, read by {config.tts_voice}" if config.audio == "tts" else "the recording"
    write_speech(out / "truth", ids, truths, rate, made_from)
    say(vocoder, ids, (log_mel(truth, rate, config.mel) for truth in truths), "the true mel", out / "ceiling")
    started = time.process_time()
    mels = calibrated(model, scored, Model.trial_frames)
    say(vocoder, ids, mels, "the signal, by the mel branch", out / "model")
    speed = sum(map(len, mels)) / config.mel.frame_rate / (time.process_time() - started)
    ridge = _fit_ridge(model, trials, tts_cache)
    step = model.spec.rate / config.mel.frame_rate
    at_signal_rate = calibrated(
        model, scored, lambda fitted, part: [ridge(_normalised(fitted, trial)) for trial in part]
    )
    linear = (frames_at(frames, np.arange(len(mel)) * step) for frames, mel in zip(at_signal_rate, mels, strict=True))
    say(vocoder, ids, linear, "the signal, by ridge regression", out / "ridge")
    facts = {"audio": config.audio, "vocoder": vocoder.name, "times_real_time": speed, "ridge_penalty": ridge.penalty}
    write_json(out / "facts.json", facts | _phoneme_errors(model, scored))


def _recorded(trial: Trial, rate: int, in_step: bool) -> np.ndarray:
    sound = resample(sized(trial.audio), sized(trial.audio_rate), rate)
    if not in_step:
        return sound
    late, length = round(trial.audio_offset * rate), round(len(trial.features) / trial.rate * rate)
    return np.pad(sound, (max(late, 0), length))[min(max(-late, 0), len(sound)) :][:length]


def _normalised(model: Model, trial: Trial) -> np.ndarray:
    batch, normaliser = model.batch([trial], labelled=False), model.network.normaliser
    return (normaliser(batch.signal, batch.sessions) if normaliser else batch.signal)[0].cpu().numpy()


def _fit_ridge(model: Model, trials: Corpus, tts_cache: Path) -> Ridge:
    """Where the audio has a timing of its own, ridge is given the model's alignment."""
    head = model.regression_head
    train, val = (Examples.of(trials.select(split), model.units) for split in ("train", "val"))

    def pairs(part: Examples) -> Iterator[Pair]:
        for trial, target in zip(part.corpus, part.regression_targets(model), strict=True):
            signal = _normalised(model, trial)
            yield signal, frames_at(target, np.arange(len(signal)) * head.rate / model.spec.rate)

    train, val = with_speech([train, val.spread(RIDGE_VAL_TRIALS)], head.config, tts_cache)
    return Ridge(pairs(train), list(pairs(val.that_it_can_spell(model))), model.spec.rate)


def _phoneme_errors(model: Model, scored: Corpus) -> dict[str, float]:
    rows = Examples.of(scored, model.units).labels, calibrated(model, scored, Model.trial_tokens)
    bare = ([[token for token in row if token != SIL] for row in side] for side in rows)
    return {"per": count_errors(*rows).rate, "per_without_sil": count_errors(*bare).rate}


def score(scored: Corpus, truth: Path, systems: dict[str, Path], in_step: bool, recogniser: str, out: Path) -> None:
    """Writes a row for each system and trial. The floor is the model's sound for another trial."""
    listen, rate = Recogniser(recogniser), DEFINITION.sample_rate
    truths = _sounds(truth)
    columns = zip(*(scored.column(name) for name in ("id", "split", "text")), strict=True)
    trials = [{"id": name, "split": split, "sentence": text} for name, split, text in columns]
    rows = []
    for system, folder in systems.items():
        sounds = _sounds(folder)
        texts, files = listen(sounds, rate), list(speech_files(folder).values())
        sources = {system: np.arange(len(trials))}
        if system == "model":
            sources["shuffled"] = partners(scored.column("session"))
        for name, chosen in sources.items():
            for trial, true, index in progress(zip(trials, truths, chosen, strict=True), "scoring", total=len(trials)):
                heard = {"system": name, "file": files[index].relative_to(out.parent).as_posix(), "heard": texts[index]}
                rows.append(trial | heard | acoustic_scores(sounds[index], true, in_step))
    write_jsonl(out, rows)


def _sounds(folder: Path) -> list[np.ndarray]:
    return [read_audio(path, DEFINITION.sample_rate) for path in speech_files(folder).values()]
