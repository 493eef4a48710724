"""What every kind of recipe provides, and how one is run."""

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import yaml
from pydantic import AfterValidator

from neuro2text.corpus.store import INFO_FILE
from neuro2text.errors import InputError, reading
from neuro2text.io.config import Config, save_config
from neuro2text.io.output import MANIFEST, write_json, writing
from neuro2text.report.blocks import Section
from neuro2text.report.page import write_page
from neuro2text.report.provenance import provenance, provenance_section
from neuro2text.scoring.measures import Measure
from neuro2text.stages.runner import Stage, claim_folder, run_stages

CONFIG_FILE, RESULTS, REPORT = "config.yaml", "results.json", "report.html"
SIMULATED = "The neural data is simulated. These scores do not predict scores on a person."

logger = logging.getLogger(__name__)
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]  # no shell expands the ~ in a YAML file or in key=~/file


class BaseRecipeConfig(Config):
    kind: str = "text"  # names the module stages/KIND_recipe.py
    data: UserPath | None = None  # the data set as downloaded, or a prepared corpus


ConfigT = TypeVar("ConfigT", bound=BaseRecipeConfig)


class Recipe(ABC, Generic[ConfigT]):
    """A subclass checks its input and sets `stages` in `__init__`, where it writes nothing. The methods below only
    read what the stages saved, plots included: they run after every run, and should take a second or so."""

    config_type: ClassVar[type[BaseRecipeConfig]]
    results_from: ClassVar[int | None] = None  # the first stage after which there are results; None is the last
    stages: list[Stage]

    def __init__(self, name: str, config: ConfigT, out: Path) -> None:
        self.name, self.config, self.out = name, config, out

    @classmethod
    def needs_data(cls, config: ConfigT) -> bool:
        return True

    @classmethod
    def pretrained(cls, config: ConfigT) -> dict[str, Callable[[], object]]:
        """A loader for each pretrained model that a run needs, by name. Loading leaves it in the hub's cache."""
        return {}

    @abstractmethod
    def results(self, stages_done: int) -> dict[str, Any]:
        """For results.json. It has `simulated`, which says whether the neural data was."""

    @abstractmethod
    def headline(self, results: Mapping[str, Any]) -> str:
        """The main scores in a line or two, for the terminal and the top of the report."""

    @abstractmethod
    def sections(self, results: Mapping[str, Any]) -> list[Section]: ...

    @staticmethod
    @abstractmethod
    def measures(out: Path) -> list[Measure]:
        """A finished run's main scores, from its per-trial predictions, for `neuro2text report` to compare."""


def run_recipe(
    kind: type[Recipe[Any]],
    name: str,
    config: BaseRecipeConfig,
    out: Path,
    first: int = 1,
    last: int | None = None,
    force: bool = False,
    command: str = "",
) -> None:
    out = out.resolve()
    recipe = kind(name, _with_data(name, config, out, kind.needs_data(config)), out)
    count = len(recipe.stages)
    last = count if last is None else last
    if not 1 <= first <= last <= count:
        raise InputError(f"--stage and --stop-stage must be in order, from 1 to {count}")
    with writing(out), claim_folder(out, name):
        save_config(recipe.config, out / CONFIG_FILE)
        # Results are written as soon as there are any, so that a later stage's failure does not withhold them.
        done = run_stages(recipe.stages, out, first, last, force, partial(_write_results, recipe, command))
        if headline := _write_results(recipe, command, done):
            logger.info("%s\nSee %s", headline, out / REPORT)
        elif (out / RESULTS).exists():
            logger.warning("%s is from an earlier run", out / RESULTS)


def _write_results(recipe: Recipe[Any], command: str, stages_done: int) -> str | None:
    """Returns the headline, if the run has come far enough to have one."""
    if stages_done < (recipe.results_from or len(recipe.stages)):
        return None
    made_by = provenance(recipe.config.model_dump(mode="json"), command)
    results = {"recipe": recipe.name, **recipe.results(stages_done), **made_by}
    write_json(recipe.out / RESULTS, results)
    headline, sections = recipe.headline(results), [*recipe.sections(results), provenance_section(results)]
    write_page(recipe.out / REPORT, f"Recipe {recipe.name}", headline, [SIMULATED] * results["simulated"], sections)
    return headline


def _with_data(name: str, config: ConfigT, out: Path, needed: bool) -> ConfigT:
    """A later run in the same folder need not repeat --data."""
    data = config.data
    if needed and data is None and (out / MANIFEST).exists() and (out / CONFIG_FILE).exists():
        with reading(out / CONFIG_FILE, "an earlier run's config"):
            earlier = yaml.safe_load((out / CONFIG_FILE).read_bytes()).get("data")
        data = Path(earlier) if earlier else None
    if needed and data is None:
        raise InputError(f"the recipe {name} needs --data: the data set as downloaded, or a prepared corpus")
    if data and not data.exists():
        raise InputError(f"{data}: no such file or folder")
    return config.model_copy(update={"data": data and data.absolute()})


def is_corpus(path: Path) -> bool:
    return (path / INFO_FILE).exists() and (path / MANIFEST).exists()


def read_json(path: Path) -> Any:
    with reading(path, "a run's results"):
        return json.loads(path.read_bytes())
