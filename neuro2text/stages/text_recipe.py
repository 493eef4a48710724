"""The stages that take recordings to scored text, and the files that each one reads and writes."""

import json
import logging
from functools import cached_property, partial
from pathlib import Path

import yaml

from neuro2text.corpus.readers import read_source
from neuro2text.corpus.readers.source import Source
from neuro2text.corpus.simulator.sessions import SENTENCES
from neuro2text.corpus.store import INFO_FILE, Corpus
from neuro2text.errors import InputError, reading
from neuro2text.io.config import save_config
from neuro2text.io.output import MANIFEST
from neuro2text.stages import text_steps as steps
from neuro2text.stages.config import RecipeConfig
from neuro2text.stages.parts import Parts, divide
from neuro2text.stages.runner import Stage, claim_folder, in_turn, run_stages
from neuro2text.stages.slurm import on_slurm
from neuro2text.stages.task import Task
from neuro2text.stages.text_results import REPORT, RESULT_FILES, RESULTS, describe_results, write_results

CONFIG_FILE = "config.yaml"

logger = logging.getLogger(__name__)


def run_recipe(
    name: str, config: RecipeConfig, out: Path, first: int = 1, last: int | None = None, force: bool = False
) -> None:
    out = out.resolve()
    recipe = TextRecipe(name, _with_data(name, config, out), out)
    count = len(recipe.stages)
    if not 1 <= first <= (count if last is None else last) <= count:
        raise InputError(f"--stage and --stop-stage must be in order, from 1 to {count}")
    with claim_folder(out, name):
        save_config(recipe.config, out / CONFIG_FILE)
        run_stages(recipe.stages, out, first, last, force)
        if last in (None, count):
            logger.info("%s\nSee %s", describe_results(json.loads((out / RESULTS).read_bytes())), out / REPORT)
        elif (out / RESULTS).exists():
            logger.warning("%s is from an earlier run", out / RESULTS)


def _with_data(name: str, config: RecipeConfig, out: Path) -> RecipeConfig:
    """A later run in the same folder need not repeat --data."""
    data = config.data
    if config.format and data is None and (out / MANIFEST).exists() and (out / CONFIG_FILE).exists():
        with reading(out / CONFIG_FILE, "an earlier run's config"):
            earlier = yaml.safe_load((out / CONFIG_FILE).read_bytes()).get("data")
        data = Path(earlier) if earlier else None
    if config.format and data is None:
        raise InputError(f"the recipe {name} needs --data: the folder of the release, or a prepared corpus")
    if data and not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if data and not config.format and not _is_corpus(data):
        raise InputError(f"{data}: this is not a prepared corpus; without --data, the recipe {name} simulates its own")
    return config.model_copy(update={"data": data and data.absolute()})


def _is_corpus(path: Path) -> bool:
    return (path / INFO_FILE).exists() and (path / MANIFEST).exists()


class TextRecipe:
    def __init__(self, name: str, config: RecipeConfig, out: Path) -> None:
        self.name, self.config, self.out = name, config, out
        self.corpus = config.data if config.data and _is_corpus(config.data) else out / "corpus"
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
        ]

    @cached_property
    def parts(self) -> Parts:
        return divide(Corpus.open(self.corpus), self.config.development_trials)

    def posteriors(self, part: str) -> list[Path]:
        return [self.out / "posteriors" / model.name / f"{part}.npz" for model in self.models.values()]

    def decoded(self, part: str) -> Path:
        return self.out / "decoded" / f"{part}.jsonl"

    def _corpus(self) -> list[Task]:
        config, summary = self.config, self.out / "corpus_summary.json"
        if self.corpus == config.data:
            return [Task("corpus", partial(steps.describe, self.corpus, summary), None, [self.corpus], [summary])]
        if self.source:
            run = partial(steps.prepare, self.source, self.corpus, summary)
            return [Task("corpus", run, config.format, self.source.files, [self.corpus, summary])]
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
        run = partial(write_results, self.name, self.config, self.parts, decoded, self.lm, self.settings[-1], self.out)
        reads = [self.corpus, *decoded.values(), self.lm, *self.settings]
        return [Task("score", run, self.config, reads, [self.out / name for name in RESULT_FILES])]
