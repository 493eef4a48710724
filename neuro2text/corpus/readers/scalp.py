"""What the readers of the scalp-EEG sets share."""

import json
from collections.abc import Sequence
from pathlib import Path

from neuro2text.corpus.info import CorpusInfo
from neuro2text.errors import reading
from neuro2text.io.output import MANIFEST

AUDIO_RATE = 16000
SIMULATED = "simulated release"  # the kind of folder that the simulator writes


def scalp_info(channels: Sequence[str], source: str, file: Path) -> CorpusInfo:
    """These layouts have no place to say that `file` is simulated, so the manifest of a folder above it does."""
    manifests = [folder / MANIFEST for folder in file.resolve().parents if (folder / MANIFEST).is_file()]
    with reading(file, "a release"):
        simulated = any(json.loads(path.read_bytes()).get("format") == SIMULATED for path in manifests)
    return CorpusInfo(channels=tuple(channels), units=("uV",) * len(channels), source=source, simulated=simulated)
