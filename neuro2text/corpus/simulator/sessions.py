"""Days of recording: which sentences are spoken when, and the blocks of trials that result."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from importlib.resources import files
from itertools import islice
from pathlib import Path

import numpy as np

from neuro2text.corpus.intracortical import RATE, zscore_block
from neuro2text.corpus.simulator.articulation import Speaker
from neuro2text.corpus.simulator.config import SimulatorConfig
from neuro2text.corpus.simulator.cortex import Cortex
from neuro2text.corpus.store import SPLITS
from neuro2text.corpus.trial import Split, Trial
from neuro2text.errors import InputError
from neuro2text.io.progress import progress
from neuro2text.io.text_files import read_text
from neuro2text.text.normalise import normalise
from neuro2text.text.pronounce import english

SENTENCES = Path(str(files(__package__) / "model_written_sentences.txt"))
BLOCK_TRIALS = 40
FIRST_DAY = date(2030, 1, 1)  # after the real releases, so that no model mistakes a session for one of theirs
CLIP = 10.0  # where T15's z-scores stop


@dataclass(frozen=True)
class Block:
    day: str  # YYYY.MM.DD
    number: int
    split: Split
    texts: list[str]
    crossings: list[np.ndarray]  # each (frames, electrodes)
    power: list[np.ndarray]

    def trials(self, subject: str = "sim") -> Iterator[Trial]:
        signals = zscore_block([np.hstack(pair) for pair in zip(self.crossings, self.power, strict=True)])
        for index, (text, signal) in enumerate(zip(self.texts, signals, strict=True)):
            yield Trial(
                id=f"{subject}.{self.day}_{self.number:02d}_{index:02d}",
                features=np.minimum(signal, CLIP),
                rate=RATE,
                text=text,
                phonemes=english().phonemes(text),
                subject=subject,
                session=f"{subject}.{self.day}",
                block=str(self.number),
                split=self.split,
            )


def simulate_blocks(config: SimulatorConfig) -> Iterator[Block]:
    """Blocks in time order. No sentence is spoken twice, and new sessions leave the earlier ones as they are."""

    def stream(*key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(config.seed, spawn_key=key))

    plan = _plan(config)
    total = sum(sum(day.values()) for day in plan)
    sentences = iter(_sentences(config.text or SENTENCES, total, stream(0)))
    speaker = Speaker(config.phone_seconds, config.motor_noise, stream(1))
    cortex = Cortex(config.electrodes, config.tuning, config.shared_noise, stream(2))
    later_drift = config.drift if config.new_session_drift is None else config.new_session_drift
    with progress(None, "simulating", total=total, unit="trial") as bar:
        for session, counts in enumerate(plan):
            if session:
                cortex.drift(config.drift if session < config.sessions else later_drift, stream(3, session))
            day = f"{FIRST_DAY + timedelta(weeks=session):%Y.%m.%d}"
            blocks = [
                (split, size) for split, count in counts.items() for size in _shares(count, -(-count // BLOCK_TRIALS))
            ]
            for number, (split, size) in enumerate(blocks, 1):
                texts, movement, firing = (
                    list(islice(sentences, size)),
                    stream(4, session, number),
                    stream(5, session, number),
                )
                recorded = [cortex.record(speaker.say(english().phonemes(text), movement), firing) for text in texts]
                yield Block(day, number, split, texts, [pair[0] for pair in recorded], [pair[1] for pair in recorded])
                bar.update(size)


def _shares(total: int, parts: int) -> list[int]:
    return [total // parts + (part < total % parts) for part in range(parts)]


def _plan(config: SimulatorConfig) -> list[dict[Split, int]]:
    """Trials by session and split."""
    shares = [_shares(getattr(config, split), config.sessions) for split in SPLITS]
    new_session: dict[Split, int] = {"test": config.new_session_trials}
    return [dict(zip(SPLITS, day, strict=True)) for day in zip(*shares, strict=True)] + [
        new_session
    ] * config.new_sessions


def _sentences(path: Path, count: int, generator: np.random.Generator) -> list[str]:
    distinct = list({normalise(line): line.strip() for line in read_text(path).split("\n")}.values())
    shuffled = (distinct[index] for index in generator.permutation(len(distinct)))
    chosen = list(islice(filter(english().phonemes, shuffled), count))
    if len(chosen) < count:
        raise InputError(f"{path}: {count} trials need as many different sentences, and it has {len(chosen)}")
    return chosen
