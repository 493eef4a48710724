"""One voice in a recipe: the tasks that speak and score it."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from neuro2text.corpus.store import Corpus
from neuro2text.models.config import RegressionConfig
from neuro2text.report.blocks import Block
from neuro2text.stages import voice_steps as steps
from neuro2text.stages.recipe import read_json
from neuro2text.stages.task import Task
from neuro2text.stages.voice_config import ListeningConfig
from neuro2text.stages.voice_report import (
    PREDICTIONS,
    SHOWN_TRIALS,
    SPECTROGRAMS,
    SYSTEMS,
    plot_spectrograms,
    voice_blocks,
    voice_results,
)
from neuro2text.voice.recogniser import Recogniser
from neuro2text.voice.tts import voice_files
from neuro2text.voice.vocoders import load_vocoder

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
            plot_spectrograms(self._shown, min(SHOWN_TRIALS, len(scored)), self.folder / SPECTROGRAMS)

        reads, writes = [truth, *systems.values(), Path(recogniser)], [PREDICTIONS, SPECTROGRAMS]
        settings = [recogniser, scored.fingerprint]
        return Task(f"score-{self.folder.name}", run, settings, reads, [self.folder / name for name in writes])

    def results(self) -> dict[str, Any]:
        return (
            voice_results(self.folder) | {"recogniser": self.config.recogniser} | read_json(self.speech("facts.json"))
        )

    def blocks(self, results: Mapping[str, Any]) -> list[Block]:
        return voice_blocks(results, self.folder, self._shown)

    @property
    def _systems(self) -> list[str]:
        return ["ceiling", "model", *["control"] * self.has_control, "ridge"]

    @property
    def _shown(self) -> dict[str, Path]:
        return {"The truth": self.speech("truth")} | {SYSTEMS[name]: self.speech(name) for name in self._systems[1:]}
