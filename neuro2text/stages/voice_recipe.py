"""Simulated signals, driven by one speaker's real recordings, to speech: once for each kind of target."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveInt, model_validator

from neuro2text.corpus.simulator.config import RecordedSpeechConfig
from neuro2text.corpus.simulator.recorded_speech import simulate_from
from neuro2text.corpus.store import Corpus, write_corpus
from neuro2text.models.config import RegressionConfig, sized
from neuro2text.report.blocks import Block, Picture, Score, Section, Table
from neuro2text.report.curves import plot_curves
from neuro2text.scoring.measures import Measure, paired_difference
from neuro2text.stages import text_steps
from neuro2text.stages.corpus_steps import SUMMARY, prepare
from neuro2text.stages.parts import Parts, divide
from neuro2text.stages.recipe import BaseRecipeConfig, Recipe
from neuro2text.stages.runner import Stage
from neuro2text.stages.task import Task
from neuro2text.stages.voice_branch import VoiceBranch, can_train, check_pretrained, pretrained
from neuro2text.stages.voice_config import ListeningConfig
from neuro2text.stages.voice_control import speak_control, train_control
from neuro2text.stages.voice_report import SCORES, describe_voice, system_measures
from neuro2text.training.config import TrainConfig
from neuro2text.voice.options import DEFAULT_TTS_VOICE
from neuro2text.voice.tts import Tts

CURVES = "curves.png"
PROSODY = ("pitch_correlation", "loudness_correlation")
AUDIO = {"aligned": "aligned", "unaligned": "unaligned", "withheld": "tts"}
TITLES = {
    "aligned": "Audio in step with the signal",
    "unaligned": "Audio at other timing",
    "withheld": "Audio withheld",
}
UNALIGNED = "The audio is a text-to-speech voice reading the same words at its own pace, which DTW must align."


class VoiceRecipeConfig(BaseRecipeConfig, ListeningConfig):
    simulator: RecordedSpeechConfig = RecordedSpeechConfig()
    train: TrainConfig
    control_steps: PositiveInt = 500
    also: tuple[Literal["unaligned", "withheld"], ...] = ("withheld",)  # further models, beside the aligned one
    tts_voice: str = DEFAULT_TTS_VOICE

    @model_validator(mode="after")
    def _trains_both_heads(self) -> Self:
        head, regression = self.train.model.head, self.train.model.regression
        if head.kind == "none" or head.units != "phonemes" or self.train.base:
            raise ValueError("train: this recipe trains a phoneme head beside the voice")
        if not regression or (regression.target, regression.audio) != ("mel", "aligned"):
            raise ValueError("train.model.regression must be for aligned mel frames; `also` adds the other targets")
        return self

    def regression(self, name: str) -> RegressionConfig:
        update = {"audio": AUDIO[name]} | ({"tts_voice": self.tts_voice} if name == "withheld" else {})
        return sized(self.train.model.regression).model_copy(update=update)


class VoiceRecipe(Recipe[VoiceRecipeConfig]):
    config_type = VoiceRecipeConfig

    def __init__(self, name: str, config: VoiceRecipeConfig, out: Path) -> None:
        super().__init__(name, config, out)
        self.source = simulate_from(sized(config.data), config.simulator)
        self.corpus, self.control, self.plugin = out / "corpus", out / "control", config.train.model.encoder.path
        also = config.also if config.also and can_train(config.regression("withheld")) else ()
        self.branches = {
            name: VoiceBranch(out / name, config, config.regression(name), out / "tts", self.plugin, name == "aligned")
            for name in ("aligned", *also)
        }
        self.stages = [
            Stage("corpus", self._corpus),
            Stage("training", self._training),
            Stage("control", self._control),
            Stage("speech", self._speech),
            Stage("scores", self._scores),
        ]

    @classmethod
    def pretrained(cls, config: VoiceRecipeConfig) -> dict[str, Callable[[], object]]:
        return pretrained(config, config.regression("withheld" if config.also else "aligned"))

    def results(self, stages_done: int) -> dict[str, Any]:
        results = {name: branch.results() for name, branch in self.branches.items()}
        measures, gains = system_measures(self.out / "aligned"), {}
        for key in PROSODY:
            gain = sized(paired_difference(measures["model"][key], measures["control"][key]))
            gains[key] = {"gain": gain.change, "interval": gain.interval, "p_value": gain.p_value}
        return {"simulated": True, **results.pop("aligned"), "over_control": gains, **results}

    def headline(self, results: Mapping[str, Any]) -> str:
        return "\n".join(f"{TITLES[name]}: {describe_voice(results.get(name, results))}" for name in self.branches)

    def sections(self, results: Mapping[str, Any]) -> list[Section]:
        sections = [
            Section(TITLES[name], [*[UNALIGNED] * (name == "unaligned"), *branch.blocks(results.get(name, results))])
            for name, branch in self.branches.items()
        ]
        rows = [
            (SCORES[key][0], Score(gain["gain"], gain["interval"], 2), gain["p_value"])
            for key, gain in results["over_control"].items()
        ]
        caption = "The control is the same network, given only the best CTC path: the decoded phonemes and their times."
        prosody: list[Block] = [Table(["", "The model minus the control", "p, paired"], rows, caption)]
        curves = Picture(self.out / CURVES, "The weights that do best on the validation sentences are kept.")
        return [sections[0], Section("Pitch and loudness", prosody), *sections[1:], Section("Training", [curves])]

    @staticmethod
    def measures(out: Path) -> list[Measure]:
        return list(system_measures(out / "aligned")["model"].values())

    @cached_property
    def parts(self) -> Parts:
        return divide(Corpus.open(self.corpus), development_trials=1)  # it has a val split, so none are taken

    def _parts_of(self, name: str) -> Parts:
        return divide(Corpus.open(self.out / "unaligned" / "corpus"), 1) if name == "unaligned" else self.parts

    def _corpus(self) -> list[Task]:
        summary, config = self.out / SUMMARY, self.config

        def run() -> None:
            check_pretrained(config, config.regression("withheld" if len(self.branches) > 1 else "aligned"))
            prepare(self.source, self.corpus, summary)
            if "unaligned" in self.branches:
                corpus, tts = Corpus.open(self.corpus), Tts(config.tts_voice, self.out / "tts")
                pairs = zip(corpus, tts.say_all(corpus.column("text")), strict=True)
                retimed = (replace(trial, audio=audio, audio_rate=tts.rate) for trial, audio in pairs)
                write_corpus(retimed, self.out / "unaligned" / "corpus", corpus.info)

        unaligned = "unaligned" in self.branches
        writes = [self.corpus, summary, *[self.out / "unaligned" / "corpus"] * unaligned]
        return [Task("corpus", run, [config.simulator, unaligned and config.tts_voice], self.source.files, writes)]

    def _training(self) -> list[Task]:
        tasks = []
        for name, branch in self.branches.items():
            network = self.config.train.model.model_copy(update={"regression": branch.regression})
            config, trials = self.config.train.model_copy(update={"model": network}), self._parts_of(name).for_training
            cached = config.model_copy(update={"tts_cache": branch.tts_cache})
            run = partial(text_steps.train, trials, branch.model, cached)
            tasks.append(Task(f"train-{name}", run, [config, trials.fingerprint], [], [branch.model]))
        return tasks

    def _control(self) -> list[Task]:
        config = self.config.train.model_copy(update={"steps": self.config.control_steps})
        model, trials = self.branches["aligned"].model, self.parts.for_training
        run = partial(train_control, model, trials, config, self.control)
        return [Task("train-control", run, [config, trials.fingerprint], [model], [self.control])]

    def _speech(self) -> list[Task]:
        branch, vocoder = self.branches["aligned"], self.config.vocoder
        scored, out = branch.scored(self.parts.scored), branch.speech("control")
        run = partial(speak_control, branch.model, self.control, self.plugin, scored, vocoder, out)
        reads = [branch.model, self.control, Path(vocoder)]
        return [
            Task("speak-control", run, [vocoder, scored.fingerprint], reads, [out]),
            *(
                branch.speaking(self._parts_of(name).for_training, self._parts_of(name).scored)
                for name, branch in self.branches.items()
            ),
        ]

    def _scores(self) -> list[Task]:
        models = [branch.model for branch in self.branches.values()]
        return [
            Task("curves", partial(plot_curves, models, self.out / CURVES), None, models, [self.out / CURVES]),
            *(branch.scoring(self._parts_of(name).scored) for name, branch in self.branches.items()),
        ]


RECIPE = VoiceRecipe
