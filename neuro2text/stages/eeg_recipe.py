"""The recipes of the EEG sets: a corpus, then one stage for each analysis that the config names."""

import json
import logging
from collections.abc import Iterator, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from neuro2text.corpus.readers import read_source
from neuro2text.corpus.store import Corpus
from neuro2text.eeg.config import ContrastsConfig, SpeakerConfig, SpeechConfig, WordsConfig
from neuro2text.eeg.envelope_folds import EnvelopeConfig
from neuro2text.eeg.transduction_models import TransductionConfig
from neuro2text.eeg.trials import Unsuited
from neuro2text.eeg.trust import judge
from neuro2text.io.output import output_folder, write_json
from neuro2text.report.blocks import Section
from neuro2text.scoring.measures import Measure
from neuro2text.stages import eeg_summary
from neuro2text.stages.corpus_steps import corpus_task
from neuro2text.stages.recipe import RESULTS, BaseRecipeConfig, Recipe, is_corpus, read_json
from neuro2text.stages.runner import Stage
from neuro2text.stages.task import Task

# In the order of their stages. Each is a module of `neuro2text.eeg`, a key of the config, and a folder of the run.
ANALYSES = ("words", "speaker", "contrasts", "speech", "transduction", "envelope")
FORMAT, VERSION = "EEG recipe stage", 1

logger = logging.getLogger(__name__)


class EegRecipeConfig(BaseRecipeConfig):
    """An analysis that is null has no stage."""

    format: str
    words: WordsConfig | None = None
    speaker: SpeakerConfig | None = None
    speaker_leaves_out: tuple[str, ...] = ()  # people whose recordings differ from the others' in more than the person
    contrasts: ContrastsConfig | None = None
    speech: SpeechConfig | None = None
    transduction: TransductionConfig | None = None
    envelope: EnvelopeConfig | None = None


def _module(analysis: str) -> ModuleType:
    return import_module(f"neuro2text.eeg.{analysis}")


class EegRecipe(Recipe[EegRecipeConfig]):
    config_type, results_from = EegRecipeConfig, 2

    def __init__(self, name: str, config: EegRecipeConfig, out: Path) -> None:
        super().__init__(name, config, out)
        data = config.data or out  # the runner has seen to it that there is data
        self.source = None if is_corpus(data) else read_source(config.format, data)
        self.corpus = out / "corpus" if self.source else data
        self.analyses = [analysis for analysis in ANALYSES if getattr(config, analysis)]
        self.stages = [Stage("corpus", lambda: [corpus_task(self.source, config.format, self.corpus, out)])]
        self.stages += [Stage(analysis, partial(self._analysis, analysis)) for analysis in self.analyses]

    def _analysis(self, analysis: str) -> list[Task]:
        left_out = self.config.speaker_leaves_out if analysis == "speaker" else ()
        settings = getattr(self.config, analysis), left_out
        return [Task(analysis, partial(self._run, analysis, left_out), settings, [self.corpus], [self.out / analysis])]

    def _run(self, analysis: str, left_out: tuple[str, ...]) -> None:
        corpus = Corpus.open(self.corpus)
        corpus = corpus.take(trial for trial, subject in enumerate(corpus.column("subject")) if subject not in left_out)
        with output_folder(self.out / analysis, FORMAT, VERSION) as draft:
            try:
                found = _module(analysis).analyse(corpus, getattr(self.config, analysis), draft)
            except Unsuited as unsuited:
                if len(self.analyses) == 1:
                    raise
                logger.warning("Skipped %s: %s", analysis, unsuited.reason)
                found = {"skipped": unsuited.reason, "scores": []}
            write_json(draft / RESULTS, found)

    def results(self, stages_done: int) -> dict[str, Any]:
        found = {analysis: read_json(self.out / analysis / RESULTS) for analysis in self.analyses[: stages_done - 1]}
        tests = _judge_together(found)
        simulated = Corpus.open(self.corpus).info.simulated
        return {"simulated": simulated, **eeg_summary.main_figures(found), "tests": tests, **found}

    def headline(self, results: Mapping[str, Any]) -> str:
        return eeg_summary.headline(results, self.analyses)

    def sections(self, results: Mapping[str, Any]) -> list[Section]:
        ran = [name for name in self.analyses if name in results and "skipped" not in results[name]]
        own = [section for name in ran for section in _module(name).sections(results[name], self.out / name)]
        return [eeg_summary.overview(results, self.analyses), *own]

    @staticmethod
    def measures(out: Path) -> list[Measure]:
        return eeg_summary.measures(read_json(out / RESULTS), out)


def _judge_together(analyses: dict[str, Any]) -> int:
    """Corrects for all of the recipe's tests, in place, and counts them. An analysis may repeat a score in a digest."""
    scores = [each for found in analyses.values() for each in found["scores"]]
    originals = {json.dumps(each, sort_keys=True): each for each in scores}
    copies = [(each, originals[json.dumps(each, sort_keys=True)]) for each in _judged(analyses)]
    judge(scores)
    for copy, original in copies:
        copy.update(original)
    return len(scores)


def _judged(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "least_p" in value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _judged(inner)


RECIPE = EegRecipe
