"""Choosing the front end for a raw corpus, and turning the corpus into frames for a network."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import Corpus, write_corpus
from neuro2text.corpus.trial import RAW_RATE, Trial
from neuro2text.errors import InputError, naming
from neuro2text.features.filters import hum_frequencies
from neuro2text.features.raw import raw_frames
from neuro2text.features.raw_config import RawConfig, RawSpec, default_bands
from neuro2text.io.config import parse_config
from neuro2text.io.drafts import scratch_folder
from neuro2text.io.progress import progress
from neuro2text.io.threads import in_threads
from neuro2text.models.config import PatchConfig
from neuro2text.models.model import Model, check_channels, check_trial
from neuro2text.training.config import TrainConfig
from neuro2text.training.selection import common_rate

HUM_TRIALS = 40
TRIALS_AT_A_TIME = 256

logger = logging.getLogger(__name__)


def is_raw(corpus: Corpus, config: TrainConfig) -> bool:
    """Unless told: whether the signal is fast, and the config does not shape its own frames from the samples."""
    if config.raw is not None:
        return config.raw is not False
    own_frames = config.model.front_end or config.model.smoothing or config.model.patch != PatchConfig()
    return not own_frames and max(corpus.column("rate"), default=0) > RAW_RATE


def choose_front_end(train: Corpus, config: TrainConfig) -> RawSpec:
    asked = config.raw if isinstance(config.raw, RawConfig) else RawConfig()
    if not len(train):
        raise InputError(f"{train.path}: there are no labelled trials in its train split")
    rate, notches = common_rate(train), asked.notches
    if notches is None:
        notches = hum_frequencies((trial.features for trial in train.spread(HUM_TRIALS)), rate)
    values = {"notches": notches, "bands": asked.bands or default_bands(rate), "rate": rate}
    values |= {"channels": train.info.channels, "hop": max(round(asked.frame_seconds * rate), 1)}
    raw = parse_config(RawSpec, values, f"{train.path}: raw")
    bands = ", ".join(f"{low:g}-{high:g}" for low, high in raw.bands)
    logger.info("Raw signal: notches at %s Hz; power in %s Hz", ", ".join(f"{one:g}" for one in notches) or "no", bands)
    return raw


@contextmanager
def framed(
    corpus: Corpus, config: TrainConfig, base: Model | None = None
) -> Iterator[tuple[Corpus, TrainConfig, RawSpec | None]]:
    """The train and val trials as frames, a config that would give the same ones again, and the front end."""
    if base:
        check_channels(corpus, base.spec)
        raw = base.spec.raw
    else:
        raw = choose_front_end(corpus.select("train"), config) if is_raw(corpus, config) else None
    if raw is None:
        yield corpus, config, None
        return
    used = corpus.take(index for index, split in enumerate(corpus.column("split")) if split != "test")
    info = CorpusInfo(channels=raw.feature_names, source=corpus.info.source, simulated=corpus.info.simulated)
    chosen = RawConfig(notches=raw.notches, bands=raw.bands, frame_seconds=1 / raw.frame_rate)
    with scratch_folder() as folder:
        with naming(corpus.path):
            write_corpus(_frames(used, raw), folder / "frames", info)
        yield Corpus.open(folder / "frames", corpus.path), config.model_copy(update={"raw": chosen}), raw


def _frames(corpus: Corpus, raw: RawSpec) -> Iterator[Trial]:
    def frame(index: int) -> Trial:
        check_trial(trial := corpus[index], raw)
        return replace(trial, features=raw_frames(trial.features, raw), rate=raw.frame_rate)

    for first in progress(range(0, len(corpus), TRIALS_AT_A_TIME), "framing", unit="batch"):
        count = min(TRIALS_AT_A_TIME, len(corpus) - first)
        yield from in_threads(lambda offset, first=first: frame(first + offset), count, "filtering")  # type: ignore[misc]
