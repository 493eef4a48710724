import shutil
import subprocess
import sys
from functools import partial

import pytest

from neuro2text import InputError
from neuro2text.stages.runner import Stage, claim_folder, run_stages
from neuro2text.stages.task import Task


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source.txt").write_text("abcdef")
    return tmp_path / "source.txt"


def run(source, out, keep=3, times=2, **options):
    """Cuts the source's text, then repeats it. Returns the names of the tasks that ran."""
    ran = []

    def stage(name, change, setting, read):
        def work():
            (out / name).write_text(change(read.read_text()))
            ran.append(name)

        return Stage(name, lambda: [Task(name, work, setting, [read], [out / name])])

    with claim_folder(out, "toy"):
        cut = stage("cut", lambda text: text[:keep], keep, source)
        run_stages([cut, stage("repeat", lambda text: text * times, times, out / "cut")], out, **options)
    return ran


def test_only_what_is_stale_is_redone(source, tmp_path):
    out = tmp_path / "out"
    again = partial(run, source, out)
    assert again() == ["cut", "repeat"]
    assert again() == []
    assert again(times=3) == ["repeat"]
    assert again(times=3, keep=2) == ["cut", "repeat"]
    source.write_text("abXYZ")
    assert again(times=3, keep=2) == ["cut"]  # to the same result
    (out / "repeat").write_text("edited")
    assert again(times=3, keep=2) == ["repeat"]
    (out / "cut").unlink()
    assert again(times=3, keep=2) == ["cut"]
    assert (out / "repeat").read_text() == "ababab"


def test_a_copied_folder_is_still_current(source, tmp_path):
    run(source, tmp_path / "out")
    shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copy)
    assert run(source, tmp_path / "copy") == []


def test_a_later_stage_never_builds_on_stale_output(source, tmp_path):
    again = partial(run, source, tmp_path / "out")
    with pytest.raises(InputError, match="stage 1 is needed, because it has no result yet"):
        again(first=2)
    assert again(last=1) == ["cut"]
    with pytest.raises(InputError, match="stage 1 is needed, because its settings changed"):
        again(first=2, keep=1)
    assert again(first=2) == ["repeat"]
    assert again(first=2, force=True) == ["repeat"]


def test_a_failed_stage_keeps_the_earlier_result_and_stays_stale(source, tmp_path):
    again = partial(run, source, tmp_path / "out")
    again()
    for _ in range(2):
        with pytest.raises(TypeError):
            again(times="many")
    assert again() == []


def test_other_folders_are_left_alone(source, tmp_path):
    with pytest.raises(InputError, match="choose a new or empty folder"):
        run(source, tmp_path)
    assert list(tmp_path.iterdir()) == [source]
    run(source, tmp_path / "out")
    with pytest.raises(InputError, match="a run of the recipe toy"), claim_folder(tmp_path / "out", "other"):
        pass


def test_a_second_run_is_refused_until_the_first_is_gone(source, tmp_path):
    out = tmp_path / "out"
    draft = out / "models" / ".draft-0123abcd.1-from-another-machine"
    script = (
        "import sys, pathlib; from neuro2text.stages.runner import claim_folder\n"
        "with claim_folder(pathlib.Path(sys.argv[1]), 'toy'): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script, out], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        draft.mkdir(parents=True)
        (out / ".draft-of-my-paper").mkdir()
        with pytest.raises(InputError, match="another run is using this folder"):
            run(source, out)
        assert draft.exists()
        first.kill()
    assert run(source, out) == ["cut", "repeat"]
    assert not draft.exists() and (out / ".draft-of-my-paper").exists()
