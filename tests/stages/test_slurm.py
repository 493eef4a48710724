"""submitit's real Slurm executor, against stand-ins for Slurm's commands that start each job at once."""

import os
from functools import partial

import pytest

from neuro2text import InputError
from neuro2text.stages.runner import Stage, run_stages
from neuro2text.stages.slurm import on_slurm
from neuro2text.stages.task import Task

pytest.importorskip("submitit")

COMMANDS = {
    "sbatch": """
        cp "$1" "$(dirname "$0")/submitted"
        cp "$1" "$0.$$" && set -- "$0.$$"  # submitit moves the script away as soon as this returns
        job=$$ last=$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$1")
        if [ -z "$last" ]; then SLURM_JOB_ID=$job bash "$1" &>/dev/null & fi
        for index in $(seq 0 "${last:--1}"); do
            SLURM_JOB_ID=$job$index SLURM_ARRAY_JOB_ID=$job SLURM_ARRAY_TASK_ID=$index bash "$1" &>/dev/null &
        done
        echo "Submitted batch job $job"
    """,
    "srun": 'while [[ $1 == --* ]]; do [ "$1" = --unbuffered ] || shift; shift; done; exec "$@"',
    "sacct": 'echo "JobID|State|NodeList"',
    "scancel": "",
}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name, script in COMMANDS.items():
        (folder / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


def stage(out, paths, **options):
    tasks = [Task(path.name, partial(path.write_text, "trained"), None, [], [path]) for path in paths]
    return Stage("training", lambda: tasks, partial(on_slurm, logs=out / "slurm", options=options))


def test_only_the_failed_job_is_submitted_again(cluster, tmp_path):
    paths = [tmp_path / "missing" / "seed0", tmp_path / "seed1"]
    with pytest.raises(InputError, match="the job for seed0 failed"):
        run_stages([stage(tmp_path, paths, partition="gpu")], tmp_path)
    script = (cluster / "submitted").read_text()
    assert all(f"#SBATCH --{option}" in script for option in ("array=0-1", "partition=gpu", "time=1440"))
    finished = paths[1].stat().st_mtime_ns
    paths[0].parent.mkdir()
    run_stages([stage(tmp_path, paths)], tmp_path)
    assert (paths[0].read_text(), paths[1].stat().st_mtime_ns) == ("trained", finished)


def test_an_unknown_option_is_refused(cluster, tmp_path):
    with pytest.raises(InputError, match=r"jobs\.slurm: .*gpus_please"):
        run_stages([stage(tmp_path, [tmp_path / "seed0"], gpus_please=1)], tmp_path)
