"""One voice in a recipe: the tasks that speak and score it, and its part of the results and the report."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from neuro2text.corpus.store import Corpus
from neuro2text.io.tables import read_jsonl
from neuro2text.models.config import RegressionConfig
from neuro2text.report.blocks import Block, Notice, Picture, Score, Sound, Table
from neuro2text.scoring.measures import Measure
from neuro2text.stages import voice_steps as steps
from neuro2text.stages.recipe import read_json
from neuro2text.stages.task import Task
from neuro2text.stages.voice_config import ListeningConfig
from neuro2text.text.error_rates import word_errors
from neuro2text.voice.folder import speech_files
from neuro2text.voice.recogniser import Recogniser
from neuro2text.voice.tts import voice_files
from neuro2text.voice.vocoders import load_vocoder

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

logger = logging.getLogger(__name__)


def can_train(regression: RegressionConfig) -> bool:
    """Says why not."""
    if regression.audio == "tts" and not find_spec("piper"):
        logger.warning('Skipping the voice that is learned from synthesised prompts: it needs pip install ".[tts]"')
        return False
    return True


def pretrained(config: ListeningConfig, regression: RegressionConfig) -> dict[str, Callable[[], object]]:
    loaders: dict[str, Callable[[], object]] = {
        config.recogniser: partial(Recogniser, config.recogniser),
        config.vocoder: partial(load_vocoder, config.vocoder, regression.mel),
    }
    if regression.audio == "tts":
        loaders[regression.tts_voice] = partial(voice_files, regression.tts_voice)
    return loaders


def check_pretrained(config: ListeningConfig, regression: RegressionConfig) -> None:
    """A model that cannot be fetched should show before training, not after it."""
    for load in pretrained(config, regression).values():
        load()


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


@dataclass(frozen=True)
class VoiceBranch:
    folder: Path
    config: ListeningConfig
    regression: RegressionConfig
    tts_cache: Path
    plugin: str | None = None  # the encoder, if it is the user's own
    has_control: bool = False  # whether the recipe writes `speech("control")` too

    @property
    def model(self) -> Path:
        return self.folder.parent / "models" / self.folder.name

    def speech(self, system: str) -> Path:
        return self.folder / "speech" / system

    def scored(self, trials: Corpus) -> Corpus:
        return trials.spread(self.config.scored_trials)

    def speaking(self, for_training: Corpus, scored: Corpus) -> Task:
        scored, vocoder, speech = self.scored(scored), self.config.vocoder, self.folder / "speech"
        run = partial(steps.speak, self.model, self.plugin, for_training, scored, vocoder, self.tts_cache, speech)
        writes = [self.speech(name) for name in ("truth", "ceiling", "model", "ridge", "facts.json")]
        settings = [vocoder, for_training.fingerprint, scored.fingerprint]
        return Task(f"speak-{self.folder.name}", run, settings, [self.model, Path(vocoder)], writes)

    def scoring(self, scored: Corpus) -> Task:
        scored, truth, recogniser = self.scored(scored), self.speech("truth"), self.config.recogniser
        systems = {name: self.speech(name) for name in self._systems}

        def run() -> None:
            in_step = self.regression.audio == "aligned"
            steps.score(scored, truth, systems, in_step, recogniser, self.folder / PREDICTIONS)
            steps.plot_spectrograms(self._shown, min(SHOWN_TRIALS, len(scored)), self.folder / SPECTROGRAMS)

        reads, writes = [truth, *systems.values(), Path(recogniser)], [PREDICTIONS, SPECTROGRAMS]
        settings = [recogniser, scored.fingerprint]
        return Task(f"score-{self.folder.name}", run, settings, reads, [self.folder / name for name in writes])

    def results(self) -> dict[str, Any]:
        by_system = system_measures(self.folder)
        measures = {result_key(system, key): one for system, row in by_system.items() for key, one in row.items()}
        return {
            **{key: measure.value for key, measure in measures.items()},
            "intervals": {key: measure.interval() for key, measure in measures.items()},
            "trials": len(measures["asr_wer"].ids),
            "recogniser": self.config.recogniser,
            **read_json(self.speech("facts.json")),
        }

    def blocks(self, results: Mapping[str, Any]) -> list[Block]:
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
            *[Notice(TTS_NOTICE)] * (self.regression.audio == "tts"),
            Table(["", *(SYSTEMS[system] for system in systems)], rows, caption),
            Picture(self.folder / SPECTROGRAMS, "The first scored trials, as log-mel spectrograms of the WAV files."),
        ]
        for row in [row for row in read_jsonl(self.folder / PREDICTIONS) if row["system"] == "model"][:SHOWN_TRIALS]:
            blocks.append(f"“{row['sentence']}” From the model's sound, Whisper heard: “{row['heard']}”")
            blocks += [Sound(speech_files(folder)[row["id"]], title) for title, folder in self._shown.items()]
        return blocks

    @property
    def _systems(self) -> list[str]:
        return ["ceiling", "model", *["control"] * self.has_control, "ridge"]

    @property
    def _shown(self) -> dict[str, Path]:
        return {"The truth": self.speech("truth")} | {SYSTEMS[name]: self.speech(name) for name in self._systems[1:]}


def describe_voice(results: Mapping[str, Any]) -> str:
    key = "mcd" if "mcd" in results else "mcd_dtw"
    return (
        f"Whisper WER {results['asr_wer']:.1f}% (ceiling {results['ceiling_asr_wer']:.1f}%), "
        f"MCD{' with DTW' * (key != 'mcd')} {results[key]:.2f} dB (ridge {results[f'ridge_{key}']:.2f})"
    )
