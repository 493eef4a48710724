"""Interrupts every stage of a tiny run of each kind of recipe, and compares the rerun with an uninterrupted run.

A stage is stopped just before some of its changes to the disk: by SIGKILL, by SIGTERM, or by a disk with no room. It is
stopped both on its way to a first result, and while it replaces one. A second run is also started beside it.
Prints a line for each stage and each fault. Libraries are imported once, and every run is a fork.
"""

import argparse
import io
import json
import logging
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr
from itertools import count, product
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # OpenMP's threads do not survive a fork

import numpy as np

from neuro2text import cli
from neuro2text.io.audio import write_wav
from neuro2text.io.drafts import is_draft

CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
TIMED_FILES = re.compile(r"curves\.|report\.html|^\.stages/")
TIMED_KEYS = re.compile("seconds|real_time|loading_share|^command$")
TRAIN = ["train.steps=3", "train.validations=1", "train.checkpoint_seconds=0"]
TERMINATED, TIDYING = "SIGTERM was sent", "while tidying up"
LARGEST_DISK = 1 << 30
Files = dict[str, object]


def text(work: Path, samples: Path | None, voice: Sequence[str] = ("voice=null",)) -> list[str]:
    (work / "text.txt").write_text("be\ngo\nhi\nme\nno\nso\nup\nwe\nyou\nyes\nit\non")
    simulator = f"simulator={{text: {work / 'text.txt'}, sessions: 1, train: 8, val: 2, test: 2, electrodes: 8}}"
    return recipe("demo", None, [simulator, "rescorer=null", "lm.model_written=false", *TRAIN, *voice])


def text_with_voice(work: Path, samples: Path | None) -> list[str]:
    skip_whisper()
    return text(work, samples, ["seeds=2", *(f"voice.{setting}" for setting in TRAIN)])


def voice(work: Path, samples: Path) -> list[str]:
    skip_whisper()
    lines = (samples / "arctic" / "alignments.jsonl").read_text().splitlines()
    (data := work / "speaker").mkdir()
    (data / "alignments.jsonl").write_text("\n".join(sorted(lines, key=len)[:8]))
    (data / "audio").symlink_to(samples.resolve() / "arctic" / "audio")
    settings = ["simulator={electrodes: 8, test_share: 0.25}", *TRAIN, "control_steps=2", "also=[unaligned]"]
    return recipe("arctic", data, settings)


def eeg(work: Path, samples: Path | None) -> list[str]:
    sizes = ["--set=people=2", "--set=repeats=3", "--set=seconds=1"]
    cli.main(["simulate", "--layout", "feis", "--out", str(work / "feis"), *sizes])
    settings = [
        "words={conditions: [imagined], categories: false, split: {test: last}}",
        "speaker={conditions: [rest], published: {steps: 2, channels: []}, split: {test: last}}",
        "contrasts={bands: [[8, 13]], channels: [F3, T7]}",
        "speech={methods: [csp-lda], speech: [imagined]}",
        "transduction={conditions: [heard], models: [residual], steps: 2, wavs: 1}",
    ]
    return recipe("feis", work / "feis", settings)


def envelope(work: Path, samples: Path | None) -> list[str]:
    generator = np.random.default_rng(0)
    (data := work / "dtu").mkdir()
    np.savez(data / "S01.npz", eeg=generator.standard_normal((2, 1280, 8)), envelope=generator.random(1280), rate=64)
    return recipe("dtu", data, ["envelope={folds: 2, steps: 2}"])


def precoss(work: Path, samples: Path | None) -> list[str]:
    write_wav(work / "a.wav", np.sin(np.arange(8000) ** 1.5 / 100), 16000)
    (work / "times.csv").write_text("audio,start,end\na.wav,0,0.2\na.wav,0.2,0.4\n")
    return recipe("precoss", work / "times.csv", ["variants=A", "compressions=[]"])


KINDS = {kind.__name__: kind for kind in (text, text_with_voice, voice, eeg, envelope, precoss)}


def recipe(name: str, data: Path | None, settings: list[str]) -> list[str]:
    return ["run", name, *[f"--data={data}"] * bool(data), *(f"--set={setting}" for setting in settings)]


def skip_whisper() -> None:
    """It writes nothing, and would take most of the time."""
    from neuro2text.voice.recogniser import Recogniser

    Recogniser.__init__ = lambda *_: None
    Recogniser.__call__ = lambda _, sounds, rate: ["a"] * len(sounds)


def forked(words: list[str], before_change: Callable[[int], object] = lambda number: None) -> tuple[int, str, int]:
    """The exit status, the error output, and the number of changes to the disk."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with os.fdopen(reader) as pipe:
            errors, changes = json.loads(pipe.read() or '["", 0]')
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), errors, changes
    numbers, status, own = count(), 70, os.getpid()
    with redirect_stderr(errors := io.StringIO()):
        try:
            cli.unwind_on_signals()
            sys.addaudithook(lambda event, _: event in CHANGES and os.getpid() == own and before_change(next(numbers)))
            status = cli.main(words)
        except SystemExit as stop:
            status = stop.code
        except BaseException:
            traceback.print_exc()
        finally:
            os.write(writer, json.dumps([errors.getvalue()[-2000:], next(numbers)]).encode())
            os._exit(status)


def terminate() -> None:
    is_tidying = {"_recover", "remove", "rmtree"} & {frame.name for frame in traceback.extract_stack()}
    print(TERMINATED, TIDYING * bool(is_tidying), file=sys.stderr)
    os.kill(os.getpid(), signal.SIGTERM)


def contents(folder: Path) -> Files:
    """Every file, without the times that it records."""

    def untimed(pairs: list[tuple[str, object]]) -> dict[str, object]:
        return {key: value for key, value in pairs if not TIMED_KEYS.search(key)}

    def content(name: str, data: bytes) -> object:
        if TIMED_FILES.search(name):
            return bool(data)
        rows = data.splitlines() if name.endswith(".jsonl") else [data] * name.endswith(".json")
        return [json.dumps(json.loads(row, object_pairs_hook=untimed)) for row in rows] or data

    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    whole = (str(name) for name in names if not any(is_draft(Path(part)) for part in name.parts))
    return {name: content(name, (folder / name).read_bytes()) for name in whole}


def differing(wanted: Files, found: Files) -> list[str]:
    return [name for name in wanted if found.get(name) != wanted[name]]


class Trials:
    """Every run is in the same folder, which starts as a copy of an uninterrupted run's."""

    def __init__(self, words: list[str], work: Path, disk: Path | None) -> None:
        self.work, self.disk, self.out = work, disk, (disk or work) / "out"
        self.words = [*words, f"--out={self.out}"]
        self.scratch = (disk or work) / "tmp"

    def run_whole(self) -> int:
        """Keeps the folder as it is after each stage, and counts them. This process then has all that a run loads."""
        self.start_from(0)
        for stage in count(1):
            with redirect_stderr(errors := io.StringIO()):
                if cli.main([*self.words, f"--stop-stage={stage}"]):
                    assert "--stop-stage" in errors.getvalue(), errors.getvalue()
                    return stage - 1
            shutil.copytree(self.out, self.work / str(stage))

    def clear(self) -> None:
        tempfile.tempdir = None
        for folder in (self.out, self.scratch):
            shutil.rmtree(folder, ignore_errors=True)

    def start_from(self, stage: int) -> None:
        self.clear()
        self.scratch.mkdir()
        tempfile.tempdir = str(self.scratch)
        if stage:
            shutil.copytree(self.work / str(stage), self.out)

    def litter(self) -> list[str]:
        scratch = [path for path in self.scratch.iterdir() if not path.name.startswith("torchinductor")]  # empty
        return [path.name for path in (*scratch, *filter(is_draft, self.out.rglob("*")))]

    def fill_disk(self) -> None:
        if self.disk:
            with (self.disk / "ballast").open("wb") as ballast:
                os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(self.disk).free)
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    def faults(self, stage: int, points: int) -> Iterator[str]:
        words, wanted = [*self.words, f"--stop-stage={stage}"], contents(self.work / str(stage))
        self.start_from(stage - 1)
        refusal = self.work / "second run"  # which starts a few changes in, when the first holds the folder
        status, _, changes = forked(words, lambda number: number == 4 and refusal.write_text(forked(words)[1]))
        if status or "another run is using" not in refusal.read_text() or contents(self.out) != wanted:
            yield f"two runs: status {status}, {refusal.read_text()!r}, {differing(wanted, contents(self.out))}"
        stops = {
            "SIGKILL": lambda: os.kill(os.getpid(), signal.SIGKILL),
            "SIGTERM": terminate,
            "full disk": self.fill_disk,
        }
        # Between them, the trials are spread evenly over the changes.
        trials = list(product(range(points), stops))
        for index, (_, how) in enumerate(trials):
            at, replacing = (2 * index + 1) * changes // (2 * len(trials)), bool(index % 2)
            self.start_from(stage - 1 + replacing)
            before, stop = contents(self.out), stops[how]
            first = [*words, *[f"--stage={stage}", "--force"] * replacing]
            status, errors, _ = forked(first, lambda number, at=at, stop=stop: number == at and stop())
            if self.disk:
                (self.disk / "ballast").unlink(missing_ok=True)
            for fault in self.after_stop(how, status, errors, before, words, wanted):
                yield f"{how} at change {at} of {changes}{', replacing' * replacing}: {fault}"

    def after_stop(self, how: str, status: int, errors: str, before: Files, words: list[str], wanted: Files):
        is_tidying = TIDYING in errors
        if status not in {"SIGKILL": (0, -9), "SIGTERM": (143 * (TERMINATED in errors),), "full disk": (0, 1)}[how]:
            yield f"status {status}, {errors}"
        elif status == 1 and not re.search("error: .*disk is full", errors.splitlines()[-1]):
            yield errors.splitlines()[-1]
        # A SIGTERM that comes while a run is tidying up leaves the rest of that to the next run.
        if how != "SIGKILL" and not is_tidying and (left := self.litter()):
            yield f"it left {left}"
        is_set_aside = any(self.out.rglob(".previous-*"))  # the next reader or writer puts it back
        if not is_set_aside and (lost := set(differing(before, contents(self.out))) - {"results.json"}):
            yield f"it lost {sorted(lost)}"
        status, errors, _ = forked(words)
        found = contents(self.out)
        # Where the earlier result is still current, the rerun does nothing, and a checkpoint waits for --force.
        extra = [name for name in found if name not in wanted and not (before == wanted and ".unfinished/" in name)]
        if wrong := differing(wanted, found) + extra:
            yield f"the rerun gave other {wrong}"
        if status:
            yield f"the rerun failed: {errors}"
        if left := self.litter():
            yield f"the rerun left {left}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="+", choices=KINDS)
    parser.add_argument("--samples", type=Path, help="for the kind voice")
    parser.add_argument("--points", type=int, default=3, help="places in each stage for each way of stopping it")
    parser.add_argument("--stages", type=int, nargs="+", help="default: all")
    parser.add_argument("--disk", type=Path, help="a small, empty file system to fill (default: a file size limit)")
    options = parser.parse_args()
    if options.disk and (any(options.disk.iterdir()) or shutil.disk_usage(options.disk).total > LARGEST_DISK):
        parser.error("--disk gets filled, so it must be an empty file system of at most 1 GB, such as a tmpfs")
    logging.disable(logging.WARNING)
    faults = 0
    for kind in options.kinds:
        with tempfile.TemporaryDirectory() as work:
            trials = Trials(KINDS[kind](Path(work), options.samples), Path(work), options.disk)
            stages = trials.run_whole()
            for stage in options.stages or range(1, stages + 1):
                found = list(trials.faults(stage, options.points))
                print(f"{kind}, stage {stage} of {stages}: {len(found)} faults", *found, sep="\n  ", flush=True)
                faults += len(found)
            trials.clear()
    return int(faults > 0)


if __name__ == "__main__":
    raise SystemExit(main())
