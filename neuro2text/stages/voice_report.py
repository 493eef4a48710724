"""One voice's part of the results and the report, from its saved predictions and WAV files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuro2text.io.audio import read_audio
from neuro2text.io.tables import read_jsonl
from neuro2text.report.blocks import Block, Notice, Picture, Score, Sound, Table
from neuro2text.report.plots import figure
from neuro2text.scoring.measures import Measure
from neuro2text.text.error_rates import word_errors
from neuro2text.voice.folder import speech_files
from neuro2text.voice.mel import log_mel
from neuro2text.voice.scores import DEFINITION

PREDICTIONS, SPECTROGRAMS = "predictions.jsonl", "spectrograms.png"
SHOWN_TRIALS = 2
SYSTEMS = {
    "ceiling": "Ceiling: the true mel",
    "model": "The model",
    "control": "Control: decoded phonemes only",
    "ridge": "Ridge regression",
    "shuffled": "Floor: another trial",
}
SCORES = {  # with their titles and digits
    "asr_wer": ("Whisper WER, %", 1),
    "mcd": ("MCD, dB", 2),
    "mcd_dtw": ("MCD with DTW, dB", 2),
    "mel_correlation": ("Mel correlation", 3),
    "stoi": ("STOI", 3),
    "pitch_correlation": ("Pitch correlation", 2),
    "loudness_correlation": ("Loudness correlation", 2),
}
TTS_NOTICE = (
    "No recording of the speech is used. The voice, and the truth that it is scored against, are a text-to-speech "
    "voice reading the prompts: nothing here shows the person's own voice or intonation."
)


def system_measures(folder: Path) -> dict[str, dict[str, Measure]]:
    """By system and score, from a branch's saved predictions."""
    found, all_rows = dict[str, dict[str, Measure]](), read_jsonl(folder / PREDICTIONS)
    for system in SYSTEMS:
        if rows := [row for row in all_rows if row["system"] == system]:
            ids, sentences, heard = ([row[key] for row in rows] for key in ("id", "sentence", "heard"))
            errors = word_errors(sentences, heard)
            found[system] = {"asr_wer": Measure.of_errors(SCORES["asr_wer"][0], ids, errors, sentences)} | {
                key: Measure.mean_of(title, ids, [row[key] for row in rows], not key.startswith("mcd"))
                for key, (title, _) in SCORES.items()
                if key in rows[0]
            }
    return found


def result_key(system: str, score: str) -> str:
    return score if system == "model" else f"{system}_{score}"


def voice_results(folder: Path) -> dict[str, Any]:
    by_system = system_measures(folder)
    measures = {result_key(system, key): one for system, row in by_system.items() for key, one in row.items()}
    return {
        **{key: measure.value for key, measure in measures.items()},
        "intervals": {key: measure.interval() for key, measure in measures.items()},
        "trials": len(measures["asr_wer"].ids),
    }


def voice_blocks(results: Mapping[str, Any], folder: Path, shown: Mapping[str, Path]) -> list[Block]:
    """`shown` has the folders of speech to play, by title."""
    systems = [system for system in SYSTEMS if result_key(system, "asr_wer") in results]

    def cell(system: str, score: str) -> Score:
        key = result_key(system, score)
        interval = None if system in ("ceiling", "shuffled") else results["intervals"][key]  # to fit the page
        return Score(results[key], interval, SCORES[score][1])

    rows: list[list[str | Score]] = [
        [SCORES[key][0], *(cell(system, key) for system in systems)] for key in SCORES if key in results
    ]
    caption = (
        f"{results['trials']} unseen trials, through {results['vocoder']}, heard by {results['recogniser']}. "
        f"Greedy PER is {results['per']:.1f}%. From features to sound runs at {results['times_real_time']:.0f} "
        "times real time, by processor time." + " Mel correlation is along the DTW path." * ("mcd" not in results)
    )
    blocks: list[Block] = [
        *[Notice(TTS_NOTICE)] * (results["audio"] == "tts"),
        Table(["", *(SYSTEMS[system] for system in systems)], rows, caption),
        Picture(folder / SPECTROGRAMS, "The first scored trials, as log-mel spectrograms of the WAV files."),
    ]
    for row in [row for row in read_jsonl(folder / PREDICTIONS) if row["system"] == "model"][:SHOWN_TRIALS]:
        blocks.append(f"“{row['sentence']}” From the model's sound, Whisper heard: “{row['heard']}”")
        blocks += [Sound(speech_files(speech)[row["id"]], title) for title, speech in shown.items()]
    return blocks


def describe_voice(results: Mapping[str, Any]) -> str:
    key = "mcd" if "mcd" in results else "mcd_dtw"
    return (
        f"Whisper WER {results['asr_wer']:.1f}% (ceiling {results['ceiling_asr_wer']:.1f}%), "
        f"MCD{' with DTW' * (key != 'mcd')} {results[key]:.2f} dB (ridge {results[f'ridge_{key}']:.2f})"
    )


def plot_spectrograms(folders: dict[str, Path], trials: int, out: Path) -> None:
    """The first trials, in columns, as each folder's WAV files have them."""
    rate = DEFINITION.sample_rate
    rows = [
        [log_mel(read_audio(path, rate), rate, DEFINITION) for path in list(speech_files(folder).values())[:trials]]
        for folder in folders.values()
    ]
    top = max(mel.max() for mel in rows[0])
    with figure(out, height=0.4 + 1.45 * len(rows)) as drawing:
        grid = drawing.subplots(len(rows), trials, sharex="col", sharey=True, squeeze=False)
        for title, mels, panels in zip(folders, rows, grid, strict=True):
            for mel, axes in zip(mels, panels, strict=True):
                extent = (0, len(mel) / DEFINITION.frame_rate, 0, DEFINITION.bands)
                axes.imshow(mel.T, "magma", aspect="auto", origin="lower", extent=extent, vmin=top - 11, vmax=top)
            panels[0].set(title=title, ylabel="mel band")
        for column, axes in enumerate(grid[-1]):
            axes.set(xlabel="seconds", xlim=(0, max(len(row[column]) for row in rows) / DEFINITION.frame_rate))
