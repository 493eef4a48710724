"""What the readers of the scalp-EEG sets share."""

import json
from collections.abc import Sequence
from glob import glob
from pathlib import Path

from neuro2text.corpus.info import CorpusInfo
from neuro2text.errors import InputError, reading
from neuro2text.io.output import MANIFEST

AUDIO_RATE = 16000
SIMULATED = "simulated release"  # the kind of folder that the simulator writes


def scalp_info(channels: Sequence[str], source: str, file: Path) -> CorpusInfo:
    """These layouts have no place to say that `file` is simulated, so the manifest of a folder above it does."""
    manifests = [folder / MANIFEST for folder in file.resolve().parents if (folder / MANIFEST).is_file()]
    with reading(file, "a release"):
        simulated = any(json.loads(path.read_bytes()).get("format") == SIMULATED for path in manifests)
    return CorpusInfo(channels=tuple(channels), units=("uV",) * len(channels), source=source, simulated=simulated)


def files_below(source: Path, pattern: str) -> list[Path]:
    """At any depth, without the shadow files of archives that were made on a Mac."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if source.is_file():
        return [source.absolute()] if source.match(pattern) else []
    found = glob(f"**/{pattern}", root_dir=source, recursive=True)  # noqa: PTH207, as `rglob` skips linked folders
    return sorted(source.resolve() / name for name in found if "__MACOSX" not in name)
