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
from neuro2text.io.audio import write_wav
from neuro2text.io.drafts import scratch_folder
from neuro2text.io.output import MANIFEST, check_folder, check_outputs, output_file, output_folder, writing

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
def little_room(size=1 << 20):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("library", ["numpy", "safetensors", "torch", "soundfile"])
def test_running_out_of_room_names_the_output_whichever_library_writes(tmp_path, library):
    import safetensors.numpy
    import torch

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


def test_a_failed_write_keeps_the_earlier_result(tmp_path):
    (tmp_path / "out.txt").write_text("earlier")
    with pytest.raises(ZeroDivisionError), output_file(tmp_path / "out.txt") as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_folders_replace_only_their_own_files(tmp_path):
    for name in ("old", "new"):
        with output_folder(tmp_path / "out", "thing", 2) as draft:
            (draft / name).touch()
        (tmp_path / "out" / f"notes on {name}").touch()
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "new",
        "notes on old",
        "notes on new",
        "neuro2text.json",
    }
    with pytest.raises(InputError, match="not a neuro2text thing"), output_folder(tmp_path, "thing", 2):
        pass
    with pytest.raises(InputError, match="needs a newer"):
        check_folder(tmp_path / "out", "thing", 1)


@pytest.mark.parametrize("room", [0, 1000])
def test_a_full_scratch_disk_is_not_blamed_on_the_output(tmp_path, room):
    with pytest.raises(OSError, match=r"disk is full.*/scratch/a'"), little_room(room), writing(tmp_path / "out"):
        write_wav(tmp_path / "scratch" / "a", np.zeros(1 << 20), 16000)


def test_only_a_killed_runs_scratch_is_deleted(tmp_path, monkeypatch):
    def work():
        with scratch_folder() as folder:
            (folder / "recordings").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (mine := tmp_path / "neuro2text-notes").mkdir()
    with scratch_folder() as alive:
        assert killed_at(-1, work) and len(list(tmp_path.iterdir())) == 3
        with scratch_folder() as new:
            assert set(tmp_path.iterdir()) == {mine, alive, new}
