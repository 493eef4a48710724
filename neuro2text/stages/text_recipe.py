"""The stages that take recordings to scored text, and the files that each one reads and writes."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from neuro2text.corpus.readers import read_source
from neuro2text.corpus.readers.source import Source
from neuro2text.corpus.simulator.sessions import SENTENCES
from neuro2text.corpus.store import Corpus
from neuro2text.errors import InputError
from neuro2text.io.tables import read_jsonl
from neuro2text.report.blocks import Section
from neuro2text.scoring.measures import Measure
from neuro2text.stages import text_steps as steps
from neuro2text.stages import voice_branch
from neuro2text.stages.config import RecipeConfig
from neuro2text.stages.corpus_steps import SUMMARY, corpus_task
from neuro2text.stages.parts import Parts, divide
from neuro2text.stages.recipe import RESULTS, Recipe, is_corpus, read_json
from neuro2text.stages.runner import Stage, in_turn
from neuro2text.stages.slurm import on_slurm
from neuro2text.stages.task import Task
from neuro2text.stages.text_controls import ABLATION_PLOT, CONTROL_TEXTS, CONTROLS, write_controls
from neuro2text.stages.text_report import text_sections
from neuro2text.stages.text_results import (
    PREDICTIONS,
    RESULT_FILES,
    SCORES,
    describe_results,
    text_measures,
    write_results,
)
from neuro2text.stages.voice_stages import VoiceStages

SCORES_STAGE, CONTROLS_STAGE = 7, 8


class TextRecipe(Recipe[RecipeConfig]):
    config_type, results_from = RecipeConfig, SCORES_STAGE

    def __init__(self, name: str, config: RecipeConfig, out: Path) -> None:
        super().__init__(name, config, out)
        if config.data and not config.format and not is_corpus(config.data):
            raise InputError(
                f"{config.data}: this is not a prepared corpus; without --data, the recipe {name} simulates its own"
            )
        self.corpus = config.data if config.data and is_corpus(config.data) else out / "corpus"
        self.source: Source | None = None
        if config.format and config.data and config.data != self.corpus:
            self.source = read_source(config.format, config.data)
        self.lm = config.lm.path if config.lm.path and config.lm.path.is_dir() else out / "lm"
        seeds = range(config.train.seed, config.train.seed + config.seeds)
        self.models = {seed: out / "models" / f"seed{seed}" for seed in seeds}
        self.settings = [out / "settings.yaml", *[out / "merge_settings.yaml"] * (config.seeds > 1)]
        self.rescorer_files = [Path(config.rescorer)] if config.rescorer else []  # where it names a folder
        slurm = partial(on_slurm, logs=out / "slurm", options=config.jobs.slurm)
        self.stages = [
            Stage("corpus", self._corpus),
            Stage("language model", self._lm),
            Stage("training", self._training, slurm if config.jobs.cluster == "slurm" else in_turn),
            Stage("posteriors", self._posteriors),
            Stage("tuning", self._tuning),
            Stage("decoding", self._decoding),
            Stage("scores", self._scores),
            Stage("controls", self._controls),
        ]
        self.voice: VoiceStages | None = None
        if config.voice and voice_branch.can_train(config.voice.regression):
            first_model, plugin = self.models[config.train.seed], config.train.model.encoder.path
            self.voice = VoiceStages(config.voice, lambda: self.parts, first_model, plugin, out)
            self.stages += self.voice.stages

    @classmethod
    def needs_data(cls, config: RecipeConfig) -> bool:
        return config.format is not None

    @classmethod
    def pretrained(cls, config: RecipeConfig) -> dict[str, Callable[[], object]]:
        from neuro2text.rescoring.loading import load_language_model

        loaders: dict[str, Callable[[], object]] = {}
        if config.rescorer:
            loaders[config.rescorer] = partial(load_language_model, config.rescorer)
        if config.voice and voice_branch.can_train(config.voice.regression):
            loaders |= voice_branch.pretrained(config.voice, config.voice.regression)
        return loaders

    def results(self, stages_done: int) -> dict[str, Any]:
        results = read_json(self.out / SCORES)
        if stages_done >= CONTROLS_STAGE:
            results |= read_json(self.out / CONTROLS)
        if self.voice and stages_done == len(self.stages):
            results |= self.voice.results()
        return results

    def headline(self, results: Mapping[str, Any]) -> str:
        voice = [self.voice.headline(results)] if self.voice and "voice" in results else []
        return "\n".join([describe_results(results), *voice])

    def sections(self, results: Mapping[str, Any]) -> list[Section]:
        voice = [self.voice.section(results)] if self.voice and "voice" in results else []
        return [*text_sections(results, read_jsonl(self.out / PREDICTIONS), self.out), *voice]

    @staticmethod
    def measures(out: Path) -> list[Measure]:
        return text_measures(read_jsonl(out / PREDICTIONS), read_json(out / RESULTS)["rule"]) + VoiceStages.measures(
            out
        )

    @cached_property
    def parts(self) -> Parts:
        return divide(Corpus.open(self.corpus), self.config.development_trials)

    def posteriors(self, part: str) -> list[Path]:
        return [self.out / "posteriors" / model.name / f"{part}.npz" for model in self.models.values()]

    def decoded(self, part: str) -> Path:
        return self.out / "decoded" / f"{part}.jsonl"

    def _corpus(self) -> list[Task]:
        config, summary = self.config, self.out / SUMMARY
        if self.source or self.corpus == config.data:
            return [corpus_task(self.source, config.format, self.corpus, self.out)]
        run = partial(steps.simulate, config.simulator, self.corpus, summary)
        return [Task("corpus", run, config.simulator, [config.simulator.text or SENTENCES], [self.corpus, summary])]

    def _lm(self) -> list[Task]:
        config = self.config.lm
        reads = [self.corpus, *config.text, *[SENTENCES] * config.model_written]
        reads += filter(None, [config.path, config.build.lexicon, config.build.vocabulary])
        run = partial(steps.make_lm, config, self.parts, self.lm)
        return [Task("lm", run, [config, self.config.development_trials], reads, [self.lm])]

    def _training(self) -> list[Task]:
        tasks = []
        for seed, model in self.models.items():
            config, trials = self.config.train.model_copy(update={"seed": seed}), self.parts.for_training
            settings = [
                config.model_dump(mode="json", exclude={"checkpoint_seconds", "tensorboard"}),
                trials.fingerprint,
            ]
            tasks.append(
                Task(f"train-{model.name}", partial(steps.train, trials, model, config), settings, [], [model])
            )
        return tasks

    def _posteriors(self) -> list[Task]:
        encode = partial(steps.encode, plugin=self.config.train.model.encoder.path)
        return [
            Task(f"encode-{model.name}-{name}", partial(encode, part, model, path), part.fingerprint, [model], [path])
            for name, part in self.parts.decoded.items()
            for model, path in zip(self.models.values(), self.posteriors(name), strict=True)
        ]

    def _tuning(self) -> list[Task]:
        config, posteriors = self.config, self.posteriors("development")
        run = partial(steps.tune, posteriors, self.lm, config.rescorer, config.decoder, self.settings)
        reads = [*posteriors, self.lm, *self.rescorer_files]
        return [Task("tune", run, [config.rescorer, config.decoder], reads, self.settings)]

    def _decoding(self) -> list[Task]:
        return [
            Task(
                f"decode-{part}",
                partial(
                    steps.decode,
                    self.posteriors(part),
                    self.lm,
                    self.config.rescorer,
                    self.settings,
                    self.decoded(part),
                ),
                self.config.rescorer,
                [*self.posteriors(part), self.lm, *self.settings, *self.rescorer_files],
                [self.decoded(part)],
            )
            for part in self.parts.decoded
            if part != "development"
        ]

    def _scores(self) -> list[Task]:
        decoded = {part: self.decoded(part) for part in self.parts.decoded if part != "development"}
        models = list(self.models.values())
        run = partial(write_results, self.config, self.parts, decoded, models, self.lm, self.settings[-1], self.out)
        reads = [self.corpus, *decoded.values(), *models, self.lm, *self.settings]
        settings = self.config.model_dump(mode="json", exclude={"voice", "control_trials"})
        return [Task("score", run, settings, reads, [self.out / name for name in RESULT_FILES])]

    def _controls(self) -> list[Task]:
        config, scored = self.config, self.parts.scored
        posteriors, model, settings = self.posteriors("scored")[0], self.models[config.train.seed], self.settings[0]
        plugin, options = config.train.model.encoder.path, (config.rule, config.control_trials)
        run = partial(write_controls, scored, posteriors, model, plugin, self.lm, settings, *options, self.out)
        writes = [self.out / name for name in (CONTROLS, CONTROL_TEXTS, ABLATION_PLOT)]
        return [Task("controls", run, [scored.fingerprint, options], [posteriors, model, self.lm, settings], writes)]


RECIPE = TextRecipe
