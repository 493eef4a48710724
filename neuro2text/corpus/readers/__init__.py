"""One small reader a format. To add one, write a module with `read(source) -> Source` and name it here."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from neuro2text.errors import InputError

if TYPE_CHECKING:
    from neuro2text.corpus.readers.source import Source

FORMATS = {
    "table": "your own recordings: a table of trials, a recording with events, or a BIDS folder",
    "t12": "the competitionData folder of Willett et al. 2023",
    "t15": "the hdf5_data_final folder of Card et al. 2024",
    "feis": "the FEIS repository of Wellington and Clayton",
    "karaone": "the unpacked subject folders of KaraOne",
    "track3": "Track 3 of the BCI Competition 2020",
    "dtu": "listeners' EEG and the heard speech's envelope, of Fuglsang et al.",
    "arctic": "a speaker of CMU ARCTIC",
}


def read_source(format_name: str, source: Path) -> "Source":
    if format_name not in FORMATS:
        raise InputError(f"{format_name}: no such format; choose from {', '.join(FORMATS)}")
    return import_module(f"{__name__}.{format_name}").read(source)
