"""Running a recipe's stages in one output folder."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from neuro2text.errors import InputError
from neuro2text.io.output import LOCK, MANIFEST, check_folder, check_replaceable, tidy_after_kill, write_json
from neuro2text.stages.task import Stamps, Task

FORMAT, VERSION = "recipe run", 1

logger = logging.getLogger(__name__)


def in_turn(tasks: Sequence[Task]) -> Iterator[Task]:
    for task in tasks:
        task.run()
        yield task


@dataclass(frozen=True)
class Stage:
    title: str
    tasks: Callable[[], Sequence[Task]]  # called once the earlier stages are done
    launch: Callable[[Sequence[Task]], Iterable[Task]] = in_turn  # runs tasks, and yields each one that succeeds


@contextmanager
def claim_folder(out: Path, recipe: str) -> Iterator[None]:
    """Holds `out` for one run. It must be new, empty, or an earlier run of the same recipe."""
    check_replaceable(out, FORMAT, in_place=True)
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / LOCK).acquire(timeout=0)  # the system frees it when a run is killed
    except Timeout:
        raise InputError(f"{out}: another run is using this folder") from None
    with lock:
        tidy_after_kill(out)
        if not (out / MANIFEST).exists():
            write_json(out / MANIFEST, {"format": FORMAT, "version": VERSION, "recipe": recipe})
        check_folder(out, FORMAT, VERSION)
        if (other := json.loads((out / MANIFEST).read_bytes()).get("recipe")) != recipe:
            raise InputError(f"{out}: this holds a run of the recipe {other}; choose another folder")
        yield


def run_stages(
    stages: Sequence[Stage],
    out: Path,
    first: int = 1,
    last: int | None = None,
    force: bool = False,
    before_work: Callable[[int], object] = lambda done: None,
) -> int:
    """Stages count from 1. Those before `first` must be current, so that no stage builds on stale output.

    `before_work` is told how many stages are done, before each one that runs.
    Returns how many stages are now current, which may go on past `last`.
    """
    stamps = Stamps(out)
    for number, stage in enumerate(stages[:last], 1):
        label, tasks = f"Stage {number}, {stage.title}", stage.tasks()
        reasons = {
            task.name: "--force was given" if force and number >= first else stamps.why_stale(task) for task in tasks
        }
        stale = [task for task in tasks if reasons[task.name]]
        if not stale:
            logger.info("%s: current", label)
            continue
        if number < first:
            raise InputError(f"{out}: stage {number} is needed, because {reasons[stale[0].name]}; use --stage {number}")
        before_work(number - 1)
        logger.info("%s: running, because %s", label, reasons[stale[0].name])
        started, causes = time.monotonic(), {task.name: stamps.causes(task) for task in stale}
        for task in stage.launch(stale):
            stamps.record(task, causes[task.name])
        logger.info("%s: done in %.0f s", label, time.monotonic() - started)
    done = len(stages[:last])
    while done < len(stages) and not any(map(stamps.why_stale, stages[done].tasks())):
        done += 1
    return done
