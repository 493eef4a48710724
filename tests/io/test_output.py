import multiprocessing
import os
import resource
import signal
import sys
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest

from neuro2text.errors import InputError
from neuro2text.io.output import MANIFEST, check_folder, check_outputs, output_file, output_folder

FORK = multiprocessing.get_context("fork")


def write(path, text, meanwhile=lambda: None):
    with output_folder(path, "thing", 1) as draft:
        (draft / "first").write_text(text)
        meanwhile()
        (draft / f"second {text}").write_text(text)


def content(path):
    check_folder(path, "thing", 1)
    return {entry.name: entry.read_text() for entry in path.iterdir() if entry.name != MANIFEST}


def whole(text):
    return {"first": text, f"second {text}": text, "notes": "mine"}


def killed_at(step, work):
    """Whether a process that is killed just before its `step`-th change to the disk got that far."""

    def doomed():
        steps, changes = count(), {"open", "os.rename", "os.remove", "os.rmdir", "os.mkdir"}
        sys.addaudithook(lambda event, _: event in changes and next(steps) == step and os.kill(os.getpid(), 9))
        work()

    (process := FORK.Process(target=doomed)).start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


@pytest.mark.parametrize("is_read_first", [True, False])
def test_a_kill_at_any_step_leaves_one_whole_result_and_a_rerun_tidies_up(tmp_path, is_read_first):
    out, seen = tmp_path / "out[1]", set()
    write(out, "old")
    (out / "notes").write_text("mine")
    for step in count():
        if not killed_at(step, lambda: write(out, "new")):
            break
        seen.add(out.exists())
        assert not is_read_first or content(out) in (whole("old"), whole("new"))
        write(out, "old")
        assert list(tmp_path.iterdir()) == [out]
        assert content(out) == whole("old")
    assert seen == {True, False}  # one kill fell between the two renames


def test_a_killed_files_draft_goes_with_the_next_write(tmp_path):
    def write_file(meanwhile):
        with output_file(tmp_path / "out.txt") as draft:
            draft.write_text("text")
            meanwhile()

    (tmp_path / ".draft-of-my-paper").touch()
    assert killed_at(-1, lambda: write_file(lambda: os.kill(os.getpid(), signal.SIGKILL)))
    assert len(list(tmp_path.iterdir())) == 2
    write_file(lambda: None)
    assert {path.name for path in tmp_path.iterdir()} == {"out.txt", ".draft-of-my-paper"}


def test_of_two_runs_at_once_the_later_wins_whole(tmp_path):
    write(tmp_path / "out", "old")
    (tmp_path / "out" / "notes").write_text("mine")
    write(tmp_path / "out", "slow", lambda: killed_at(-1, lambda: write(tmp_path / "out", "quick")))
    assert content(tmp_path / "out") == whole("slow")


@contextmanager
def little_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("library", ["numpy", "safetensors", "torch", "soundfile"])
def test_running_out_of_room_names_the_output_whichever_library_writes(tmp_path, library):
    import safetensors.numpy
    import torch

    from neuro2text.io.audio import write_wav

    array = np.zeros(1 << 20, np.float32)
    save = {
        "numpy": lambda path: np.save(path, array),
        "safetensors": lambda path: safetensors.numpy.save_file({"array": array}, path),
        "torch": lambda path: torch.save(torch.from_numpy(array), path),
        "soundfile": lambda path: write_wav(path, array, 16000),
    }[library]
    write(out := tmp_path / "out", "old")
    with pytest.raises(OSError, match=r"disk is full.*/out'"), little_room(), output_folder(out, "thing", 1) as draft:
        save(draft / "large")
    assert list(tmp_path.iterdir()) == [out]
    assert content(out)["first"] == "old"


def test_outputs_are_checked_before_any_work(tmp_path):
    write(source := tmp_path / "source", "old")
    check_outputs([source / "my.arpa", tmp_path / "new" / "deep" / "file"], [source])
    for outputs, cause in [
        ([source / "first"], "part of the input"),
        ([source / "first" / "file"], "cannot write there"),
        ([tmp_path / "same", tmp_path / "." / "same"], "another output"),
    ]:
        with pytest.raises(InputError, match=cause):
            check_outputs(outputs, [source])
