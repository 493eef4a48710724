"""The voice stages that follow a text recipe's own."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from neuro2text.corpus.store import Corpus
from neuro2text.errors import InputError
from neuro2text.report.blocks import Section
from neuro2text.scoring.measures import Measure
from neuro2text.stages.parts import Parts
from neuro2text.stages.recipe import RESULTS, read_json
from neuro2text.stages.runner import Stage
from neuro2text.stages.task import Task
from neuro2text.stages.voice_branch import VoiceBranch, check_pretrained
from neuro2text.stages.voice_config import VoiceConfig
from neuro2text.stages.voice_report import describe_voice, system_measures
from neuro2text.stages.voice_steps import add_voice
from neuro2text.training.selection import rows_with_target

FOLDER = "voice"
VAL_SHARE = 0.05  # of `training_trials`


class VoiceStages:
    def __init__(self, config: VoiceConfig, parts: Callable[[], Parts], base: Path, plugin: str | None, out: Path):
        """`base` is the text model's folder, and `parts` is called once the corpus is there."""
        self.config, self._parts, self._base = config, parts, base
        self.branch = VoiceBranch(out / FOLDER, config, config.regression, out / FOLDER / "tts", plugin)
        self.stages = [
            Stage("voice training", self._training),
            Stage("speech", lambda: [self.branch.speaking(self._for_training(), self._usable(parts().scored))]),
            Stage("voice scores", lambda: [self.branch.scoring(self._usable(parts().scored))]),
        ]

    def results(self) -> dict[str, Any]:
        return {"voice": self.branch.results()}

    def headline(self, results: Mapping[str, Any]) -> str:
        return f"Voice: {describe_voice(results['voice'])}"

    def section(self, results: Mapping[str, Any]) -> Section:
        return Section("Voice", self.branch.blocks(results["voice"]))

    @staticmethod
    def measures(out: Path) -> list[Measure]:
        return list(system_measures(out / FOLDER)["model"].values()) if "voice" in read_json(out / RESULTS) else []

    def _usable(self, trials: Corpus) -> Corpus:
        usable = trials.take(rows_with_target(trials, self.config.regression))
        if not len(usable):
            raise InputError(f"{trials.path}: its trials have no audio; set voice.regression.audio=tts")
        return usable

    def _for_training(self) -> Corpus:
        trials, most = self._usable(self._parts().for_training), self.config.training_trials
        counts = {"train": most, "val": int(VAL_SHARE * most) + 1}
        chosen = {name for split, count in counts.items() for name in trials.select(split).spread(count).column("id")}
        return trials.take(index for index, name in enumerate(trials.column("id")) if name in chosen)

    def _training(self) -> list[Task]:
        trials, branch, config = self._for_training(), self.branch, self.config

        def run() -> None:
            try:
                check_pretrained(config, config.regression)
            except InputError as error:
                raise InputError(f"{error}; to go on without the voice, add --set voice=null") from error
            add_voice(trials, self._base, branch.plugin, config, branch.tts_cache, branch.model)

        settings, voice = [config.regression, config.train, trials.fingerprint], Path(config.regression.tts_voice)
        return [Task("train-voice", run, settings, [self._base, voice], [branch.model])]
