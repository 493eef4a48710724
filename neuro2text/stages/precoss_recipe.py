"""The Precoss recipe: every variant on audio with syllable times."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from neuro2text.errors import InputError
from neuro2text.io.tables import read_jsonl
from neuro2text.precoss.recordings import read_syllables
from neuro2text.report.blocks import Section
from neuro2text.scoring.measures import Measure
from neuro2text.stages import precoss_steps as steps
from neuro2text.stages.precoss_config import PrecossConfig
from neuro2text.stages.precoss_report import precoss_sections
from neuro2text.stages.recipe import Recipe, read_json
from neuro2text.stages.runner import Stage
from neuro2text.stages.task import Task


class PrecossRecipe(Recipe[PrecossConfig]):
    config_type = PrecossConfig

    def __init__(self, name: str, config: PrecossConfig, out: Path) -> None:
        super().__init__(name, config, out)
        assert config.data
        recordings = read_syllables(config.data)
        kept = [each for each in recordings if not any(fnmatchcase(each.id, left) for left in config.leave_out)]
        if not kept:
            raise InputError(f"{config.data}: there are no sentences in it, apart from those in the setting leave_out")
        self.left_out, kept = len(recordings) - len(kept), kept[: config.sentences]
        drawn = next((each for each in recordings if each.id == (config.plot or kept[0].id)), None)
        if drawn is None:
            raise InputError(f"{config.data}: there is no sentence {config.plot} to plot")
        hearing = Task(
            "recognise",
            partial(steps.hear_all, kept, config.variants, config.compressions, out),
            [config.variants, config.compressions, [(each.id, each.syllables) for each in kept]],
            reads=[each.audio for each in kept],
            writes=[out / steps.PREDICTIONS],
        )
        scoring = Task(
            "score", partial(steps.summarise, out), None, hearing.writes, [out / steps.SCORES, out / steps.SCORES_PLOT]
        )
        drawing = Task(
            "plot",
            partial(steps.draw, drawn, config.variants[0], out),
            [config.variants[0], drawn.id, drawn.text, drawn.syllables],
            reads=[drawn.audio],
            writes=[out / steps.SENTENCE_PLOT, out / steps.SENTENCE_SOUND],
        )
        self.stages = [Stage("recognise", lambda: [hearing]), Stage("score and plot", lambda: [scoring, drawing])]

    def results(self, stages_done: int) -> dict[str, Any]:
        return {"simulated": False, "left_out": self.left_out, **read_json(self.out / steps.SCORES)}

    def headline(self, results: Mapping[str, Any]) -> str:
        scores = ", ".join(f"{name} {value:.1f}%" for name, value in results["score"].items())
        return f"Syllables recognised in {results['sentences']} sentences: {scores}; chance {results['chance']:.1f}%"

    def sections(self, results: Mapping[str, Any]) -> list[Section]:
        return precoss_sections(results, self.out)

    @staticmethod
    def measures(out: Path) -> list[Measure]:
        return list(steps.score_measures(read_jsonl(out / steps.PREDICTIONS)).values())


RECIPE = PrecossRecipe
