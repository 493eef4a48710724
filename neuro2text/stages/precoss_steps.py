"""The Precoss recipe's work: hearing every sentence, and summing up."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.corpus.readers.arctic import Recording
from neuro2text.errors import naming
from neuro2text.io.audio import read_audio, resample, write_wav
from neuro2text.io.output import write_json
from neuro2text.io.tables import read_jsonl, write_jsonl
from neuro2text.io.threads import in_threads
from neuro2text.precoss.front_end import AUDIO_RATE, RATE, auditory_bands, speech_envelope
from neuro2text.precoss.onsets import Matches, mark_onsets, match_by_chance, match_onsets
from neuro2text.precoss.plots import plot_scores, plot_sentence
from neuro2text.precoss.recognition import recognise
from neuro2text.precoss.recordings import syllable_times
from neuro2text.precoss.sentence import Sentence
from neuro2text.precoss.statistics import PARAMETERS, bic, chance_scores, p_higher, paired_tests
from neuro2text.precoss.theta import COUPLING
from neuro2text.scoring.measures import Measure

PREDICTIONS, SCORES = "predictions.jsonl", "scores.json"
SCORES_PLOT, SENTENCE_PLOT, SENTENCE_SOUND = "scores.png", "sentence.png", "sentence.wav"
COMPRESSED_VARIANTS = ("A", "B")
EEG_RATE = 64
# Hovsepyan, Olasagasti and Giraud (2020), on 210 TIMIT sentences.
PUBLISHED: dict[str, Any] = {
    "score": {"A": 38, "B": 38, "C": 32, "D": 31, "E": 17, "F": 17, "A'": 44},
    "chance": 8,
    "compressed": {"2": {"A": 30, "B": 29}, "3": {"A": 26, "B": 24}},
}
Row = Mapping[str, Any]


def hear_all(recordings: Sequence[Recording], variants: Sequence[str], factors: Sequence[float], out: Path) -> None:
    def hear(index: int) -> dict[str, Any]:
        with naming(recordings[index].audio):
            return _hear(recordings[index], variants, factors)

    hear(0)  # compiles the filter, so that no sentence's time includes that
    write_jsonl(out / PREDICTIONS, in_threads(hear, len(recordings), "hearing sentences"))


def _hear(recording: Recording, variants: Sequence[str], factors: Sequence[float]) -> dict[str, Any]:
    started = time.thread_time()
    bands, times = auditory_bands(read_audio(recording.audio, AUDIO_RATE)), syllable_times(recording)
    sentence, envelope = Sentence.from_bands(bands, times), speech_envelope(bands)
    front_end_seconds = time.thread_time() - started

    def run(heard: Sentence, names: Sequence[str]) -> dict[str, Any]:
        found = {}
        for name in names:
            started = time.thread_time()
            result = recognise(heard, name)
            found[name] = {
                "score": result.score,
                "segments": result.segments.tolist(),
                "triggers": result.trigger_times.tolist(),
                "log_likelihood": result.log_likelihood,
                "seconds": front_end_seconds + time.thread_time() - started,
            }
        return {"spans": heard.spans.tolist(), "variants": found}

    compressed = [name for name in COMPRESSED_VARIANTS if name in variants]
    heard = run(sentence, variants)
    inside = (
        {"inside_variant_A": [times[0][0] + each for each in heard["variants"]["A"]["triggers"]]}
        if "A" in variants
        else {}
    )
    return {
        "id": recording.id,
        "split": "test",
        "duration": len(envelope) / RATE,
        **heard,
        "compressed": {f"{factor:g}": run(sentence.compressed(factor), compressed) for factor in factors if compressed},
        "true_onsets": [start for start, _ in times],
        "onsets": {
            "audio": mark_onsets(envelope, RATE).tolist(),
            "envelope_at_64_hz": mark_onsets(resample(envelope, RATE, EEG_RATE), EEG_RATE).tolist(),
            "published_coupling": mark_onsets(envelope, RATE, COUPLING).tolist(),
            **inside,
        },
    }


def by_variant(rows: Sequence[Row], key: str = "score") -> dict[str, np.ndarray]:
    return {name: np.array([row["variants"][name][key] for row in rows]) for name in rows[0]["variants"]}


def score_measures(rows: Sequence[Row]) -> dict[str, Measure]:
    ids = [row["id"] for row in rows]
    return {
        name: Measure.mean_of(f"score of {name}, %", ids, scores.tolist(), higher_is_better=True)
        for name, scores in by_variant(rows).items()
    }


def summarise(out: Path) -> None:
    rows = read_jsonl(out / PREDICTIONS)
    scores, measures, seconds = by_variant(rows), score_measures(rows), by_variant(rows, "seconds")
    chance = float(np.median(chance_scores([np.diff(row["spans"])[:, 0] for row in rows])))
    likelihoods = {name: float(each.sum()) for name, each in by_variant(rows, "log_likelihood").items()}
    summary = {
        "sentences": len(rows),
        "syllables": sum(len(row["spans"]) for row in rows),
        "score": {name: measure.value for name, measure in measures.items()},
        "intervals": {name: measure.interval() for name, measure in measures.items()},
        "chance": chance,
        "paired_tests": paired_tests(scores),
        "compressed": {
            factor: _compressed([row["compressed"][factor] for row in rows]) for factor in rows[0]["compressed"]
        },
        "log_likelihood": likelihoods,
        "bic": {name: bic(likelihoods[name], count, len(rows)) for name, count in PARAMETERS.items() if name in scores},
        "onsets": {source: _onset_scores(rows, source) for source in rows[0]["onsets"]},
        "seconds_per_sentence": {name: float(each.mean()) for name, each in seconds.items()},
        "slowest_seconds": max(float(each.max()) for each in seconds.values()),
        "real_time_factor": float(np.mean(list(seconds.values())) / np.mean([row["duration"] for row in rows])),
        "published": PUBLISHED,
    }
    plot_scores(out / SCORES_PLOT, scores, PUBLISHED["score"], chance)
    write_json(out / SCORES, summary)


def _compressed(rows: Sequence[Row]) -> dict[str, Any]:
    scores = by_variant(rows)
    return {
        "score": {name: float(each.mean()) for name, each in scores.items()},
        "p_a_above_b": p_higher(scores["A"], scores["B"]) if {"A", "B"} <= scores.keys() else None,
    }


def _onset_scores(rows: Sequence[Row], source: str) -> dict[str, Any]:
    found = (match_onsets(row["onsets"][source], row["true_onsets"]) for row in rows)
    by_chance = (match_by_chance(row["onsets"][source], row["true_onsets"], row["duration"]) for row in rows)
    return sum(found, Matches()).scores | {"chance": sum(by_chance, Matches()).scores}


def draw(recording: Recording, variant: str, out: Path) -> None:
    audio = read_audio(recording.audio, AUDIO_RATE)
    with naming(recording.audio):
        sentence = Sentence.from_audio(audio, syllable_times(recording))
    heard = recognise(sentence, variant)
    names = [label or str(number) for number, (label, _, _) in enumerate(recording.syllables, 1)]
    title = f"{recording.id}, variant {variant}: {heard.score:.0f}%\n{recording.text}"
    plot_sentence(out / SENTENCE_PLOT, sentence, heard, names, title)
    write_wav(out / SENTENCE_SOUND, audio, AUDIO_RATE)
