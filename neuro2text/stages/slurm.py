"""Running a stage's tasks as one Slurm job array."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from neuro2text.errors import InputError, import_extra, reading
from neuro2text.stages.task import Task

POLL_SECONDS = 2
DEFAULTS = {"job_name": "neuro2text", "time": 24 * 60}  # submitit's own limit is five minutes

logger = logging.getLogger(__name__)


def on_slurm(tasks: Sequence[Task], logs: Path, options: dict[str, Any]) -> Iterator[Task]:
    """Waits for every job before it reports a failure, so that the others' results are kept."""
    submitit = import_extra("submitit", "slurm")
    with reading("jobs.slurm", "options for Slurm on this machine"):
        executor = submitit.SlurmExecutor(logs)
        executor.update_parameters(**DEFAULTS | options)
        waiting = dict(zip(executor.map_array(_run, tasks), tasks, strict=True))
    logger.info("Waiting for the Slurm jobs %s; their logs are in %s", ", ".join(job.job_id for job in waiting), logs)
    failures = []
    try:
        for job in submitit.helpers.as_completed(list(waiting), poll_frequency=POLL_SECONDS):
            task = waiting.pop(job)
            if job.exception() is None:
                yield task
            else:
                failures.append(f"{job.paths.stderr}: the job for {task.name} failed; run again to resume it")
    finally:
        for job in waiting:  # else they would go on writing into a folder that is no longer locked
            job.cancel(check=False)
    if failures:
        raise InputError(failures[0])


def _run(task: Task) -> None:
    task.run()
