"""Text and audio from each phase of a trial, through the same CTC and mel branches as every other signal."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.accuracy import PREDICTIONS, classes_of
from neuro2text.eeg.config import IDLE
from neuro2text.eeg.splits import Fold, make_folds
from neuro2text.eeg.tables import score_table
from neuro2text.eeg.transduction_models import Architecture, Decoded, TransductionConfig, decode_fold, mel_target
from neuro2text.eeg.transduction_scores import audio_score, mean_frames, text_scores
from neuro2text.eeg.trials import Unsuited, common_rate, conditions, in_time_order, is_idle
from neuro2text.eeg.trust import Score, judge
from neuro2text.io.audio import write_wav
from neuro2text.io.progress import progress
from neuro2text.io.tables import write_jsonl
from neuro2text.report.blocks import Block, Picture, Section, Sound, Table
from neuro2text.report.plots import figure
from neuro2text.text.normalise import one_spelling
from neuro2text.voice.mel import MelDefinition
from neuro2text.voice.vocoders import GriffinLim

__all__ = ["TransductionConfig", "analyse", "sections"]

MEL = MelDefinition()


@dataclass(frozen=True)
class _Phase:
    condition: str
    stem: str  # of its files
    trials: Corpus
    folds: list[Fold]
    voiced: np.ndarray  # (trials,) which ones train and test the mel branch
    in_step: bool


def analyse(corpus: Corpus, config: TransductionConfig, out: Path) -> dict[str, Any]:
    labelled = {
        name: trials.take(np.flatnonzero([bool(text) for text in trials.column("text")]))
        for name, trials in conditions(in_time_order(corpus), config.conditions).items()
        if len(set(filter(None, one_spelling(trials.column("text"))))) > 1
        and (config.conditions or not is_idle(name, IDLE))
    }
    if not labelled:
        raise Unsuited(corpus, "decoding text needs trials with two or more different texts")
    phases = [_phase(number, *item, config) for number, item in enumerate(labelled.items(), 1)]
    scores, rows, examples = [], list[dict[str, Any]](), []
    for phase, model in progress(list(product(phases, dict.fromkeys(config.models))), "text and audio", unit="model"):
        decoded = _decode(phase, model, config)
        tested, details = phase.trials.take(decoded), {"condition": phase.condition, "model": model}
        scores += text_scores(tested, list(decoded.values()), config.seed, **details, trials=len(tested))
        own_rows = {trial: details | _row(phase.trials.take([trial]), each) for trial, each in decoded.items()}
        if voiced := {trial: each for trial, each in decoded.items() if each.mels}:
            found, distortions = _audio_score(phase, voiced, config.seed, details)
            scores.append(found)
            for trial, values in zip(voiced, distortions.tolist(), strict=True):
                own_rows[trial] |= zip(("mcd", "mcd_from_noise", "mcd_floor"), values, strict=True)
            examples.append(details | _save_audio(phase, voiced, out / f"{phase.stem}-{model}", config.wavs))
        rows += own_rows.values()
    judge(scores)
    write_jsonl(out / PREDICTIONS, rows)
    return {"scores": scores, "examples": examples}


def _phase(number: int, condition: str, trials: Corpus, config: TransductionConfig) -> _Phase:
    """People who have audio for most trials use only those. The others get a model of text alone."""
    subjects, voiced = np.array(trials.column("subject")), np.array(list(map(bool, trials.column("audio_rate"))))
    mute = np.isin(subjects, [name for name in set(subjects) if voiced[subjects == name].mean() <= 0.5])
    kept = np.flatnonzero(voiced | mute)
    trials, stem = trials.take(kept), f"{number}-{re.sub(r'[^A-Za-z0-9]+', '_', condition)[:40]}"
    folds = make_folds(trials, config.split, classes_of(one_spelling(trials.column("text")))[1])
    return _Phase(condition, stem, trials, folds, ~mute[kept], condition in map(str.lower, config.in_step))


def _decode(phase: _Phase, model: Architecture, config: TransductionConfig) -> dict[int, Decoded]:
    """By trial, in time order."""
    found: dict[int, Decoded] = {}
    rate, subjects = common_rate(phase.trials), np.array(phase.trials.column("subject"))
    for fold, voiced in product(phase.folds, (True, False)):
        train = fold.train[phase.voiced[fold.train] == voiced]
        if len(test := fold.test[np.isin(subjects[fold.test], subjects[train])]):
            audio = ("aligned" if phase.in_step else "unaligned") if voiced else None
            sides = phase.trials.take(train), phase.trials.take(test)
            found |= zip(test.tolist(), decode_fold(*sides, fold.name, rate, model, audio, config), strict=True)
    if not found:
        raise Unsuited(phase.trials, "nobody has trials on both sides of the split")
    return dict(sorted(found.items()))


def _row(trial: Corpus, decoded: Decoded) -> dict[str, Any]:
    [name], [subject], [text] = map(trial.column, ("id", "subject", "text"))
    said = {"predicted": decoded.texts[0], "predicted_from_noise": decoded.texts[1], "greedy": decoded.greedy}
    return {"id": name, "subject": subject, "fold": decoded.fold, "truth": text, **said}


def _audio_score(
    phase: _Phase, decoded: dict[int, Decoded], seed: int, details: dict[str, Any]
) -> tuple[Score, np.ndarray]:
    means = {
        fold.name: mean_frames(phase.trials.take(fold.train[phase.voiced[fold.train]]), phase.in_step)
        for fold in phase.folds
    }
    tested, found = phase.trials.take(decoded), list(decoded.values())
    floors = [means[each.fold][subject] for each, subject in zip(found, tested.column("subject"), strict=True)]
    return audio_score(tested, found, floors, phase.in_step, seed, **details, trials=len(tested))


def _save_audio(phase: _Phase, decoded: dict[int, Decoded], folder: Path, wavs: int) -> dict[str, Any]:
    """Every trial's mel, end to end; the first trials' sound; and a picture of the first."""
    tested, mels = phase.trials.take(decoded), [each.mels[0] for each in decoded.values() if each.mels]
    folder.mkdir(parents=True, exist_ok=True)
    frames, lengths = np.concatenate(mels, dtype=np.float16), [len(mel) for mel in mels]
    np.savez(folder / "mels.npz", id=tested.column("id"), lengths=lengths, mel=frames)
    vocoder, shown = GriffinLim(MEL), tested.take(range(min(wavs, len(tested))))
    for number, (trial, mel) in enumerate(zip(shown, mels, strict=False), 1):
        write_wav(folder / f"{number}-decoded.wav", vocoder(mel), MEL.sample_rate, trial.id)
        write_wav(folder / f"{number}-target.wav", vocoder(mel_target(trial, phase.in_step)), MEL.sample_rate, trial.id)
    first = next(iter(decoded.values()))
    _plot(folder / "mels.png", [mel_target(tested[0], phase.in_step), *(first.mels or ())])
    return {"folder": folder.name, "texts": shown.column("text")}


def _plot(path: Path, mels: Sequence[np.ndarray]) -> None:
    with figure(path, height=2) as drawing:
        panels, low, high = drawing.subplots(1, 3, sharey=True), mels[0].min(), mels[0].max()
        for axes, title, mel in zip(panels, ("target", "from the EEG", "from noise"), mels, strict=True):
            extent = 0, len(mel) / MEL.frame_rate, 0, MEL.bands
            axes.imshow(mel.T, "magma", aspect="auto", vmin=low, vmax=high, origin="lower", extent=extent)
            axes.set(title=title, xlabel="seconds")
        panels[0].set_ylabel("mel band")


def sections(results: dict[str, Any], out: Path) -> list[Section]:
    text = [each for each in results["scores"] if each["metric"] != "MCD"]
    audio = [each for each in results["scores"] if each["metric"] == "MCD"]
    blocks: list[Block] = [score_table(text, "Error rates in percent; lower is better.")]
    if audio:
        rows = [
            [each["model"], each["condition"], "DTW" if each["dtw"] else "in step", each["value"], each["floor"]]
            for each in audio
        ]
        floor = "The floor is the person's mean training frame. Learning the rhythm of a trial is enough to pass it."
        blocks += [
            score_table(audio, "Mel-cepstral distortion in dB; lower is better. Chance is other trials' audio."),
            Table(["model", "condition", "alignment", "MCD", "mean-mel floor"], rows, floor),
        ]
    for example in results["examples"]:
        folder, title = out / example["folder"], f"{example['condition']}, {example['model']}"
        blocks.append(Picture(folder / "mels.png", f"The first test trial: {title}."))
        for said in example["texts"][:1]:
            blocks += [Sound(folder / f"1-{kind}.wav", f"{said}, {kind}") for kind in ("target", "decoded")]
    return [Section("Text and audio", blocks)]
