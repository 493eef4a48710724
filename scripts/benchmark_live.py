"""Times live decoding on one core, with the full-size Transformer on 512 channels.

The network has random weights and reads noise, which costs what trained weights would. Its output is then swapped for
the sample posteriors, frame for frame, so that the search and the rescorer work on sentences with realistic errors.
"""

import argparse
import itertools
import os
import time
from pathlib import Path

import numpy as np
import torch
import yaml

from neuro2text import Decoder, Model, Trial
from neuro2text.live.events import Sentence, Sound
from neuro2text.live.pipeline import Pipeline
from neuro2text.live.run import Audience, run
from neuro2text.live.sources import replay
from neuro2text.live.tally import Tally
from neuro2text.models.config import ModelSpec
from neuro2text.rescoring.options import DEFAULT_RESCORER
from neuro2text.text.error_rates import count_errors
from neuro2text.text.normalise import normalise
from neuro2text.text.tokens import SIL
from neuro2text.voice.options import GRIFFIN_LIM
from neuro2text.voice.vocoders import BLOCK_FRAMES, load_vocoder

CONFIG = Path(__file__).parents[1] / "recipes/t12/conf/transformer.yaml"
RATE, CHANNELS = 50, 512


class Bench:
    """A pipeline with its audience, of which it is a member."""

    def __init__(self, options: argparse.Namespace, decoder: Decoder, vocoder: str | None = None) -> None:
        stored = np.load(options.samples / "posteriors/t12_like.npz")
        self.posteriors = np.split(stored["log_probs"].astype(np.float32), np.cumsum(stored["lengths"])[:-1])
        self.sentences = stored["sentences"].tolist()
        config = yaml.safe_load(CONFIG.read_text())["train"]["model"] | ({"regression": {}} if vocoder else {})
        spec = {"rate": RATE, "channels": list(map(str, range(CHANNELS))), "sessions": ["day"], "model": config}
        torch.manual_seed(0)
        self.model = Model(ModelSpec.model_validate(spec | {"tokens": stored["tokens"].tolist()}))
        self.audience, self.tally = Audience(), Tally()
        self.audience.outputs += [self.tally, self]
        voice = load_vocoder(vocoder, self.model.mel_definition) if vocoder else None
        self.pipeline = Pipeline(self.model, decoder, self.audience.show, vocoder=voice, block_frames=options.block)
        self.model.token_head.register_forward_hook(self._swap)
        self.noise = np.random.default_rng(0).normal(size=(60 * RATE, CHANNELS)).astype(np.float32)
        self.texts, self.sound_seconds = [], 0.0

    def play(self, posteriors: list[np.ndarray], speed: float = np.inf) -> tuple[float, float]:
        """The seconds of signal, and of processor time."""
        self._coming, self.texts = torch.from_numpy(np.concatenate(posteriors)), []
        stride, began = self.pipeline.stride, time.process_time()
        frames = [stride * len(rows) - index % stride for index, rows in enumerate(posteriors)]  # most end mid-step
        trials = (Trial("", self.noise[:count], RATE) for count in frames)
        run(replay(trials, speed), self.pipeline, self.audience)
        return sum(frames) / RATE, time.process_time() - began

    def show(self, event: object, delay: float) -> None:
        if isinstance(event, Sentence):
            self.texts.append(event.text)
        elif isinstance(event, Sound):
            self.sound_seconds += len(event.samples) / event.rate

    def _swap(self, head: torch.nn.Module, inputs: object, logits: torch.Tensor) -> torch.Tensor:
        rows, self._coming = self._coming[: logits.shape[1]], self._coming[logits.shape[1] :]
        return rows[None]


def spread(seconds: object) -> str:
    return "median {:.1f}, 90% {:.1f}, 99% {:.1f}, most {:.1f} ms".format(
        *1000 * np.percentile(seconds, [50, 90, 99, 100])
    )


def revisions(tally: Tally) -> str:
    shown, stable = tally.revised / tally.shown, tally.stable_revised / tally.stable
    return f"revised: {shown:.1%} of {tally.shown} shown words, {stable:.1%} of {tally.stable} stable ones"


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def hour(options: argparse.Namespace) -> None:
    bench = Bench(options, Decoder.load(options.lm))
    coming, steps = itertools.cycle(bench.posteriors), bench.tally.step_seconds
    print(f"{bench.model.parameter_count:,} parameters, look-ahead {1000 * bench.pipeline.lookahead_seconds:.0f} ms")
    for part in range(1, 7):
        trials, before = [], len(steps)
        while sum(map(len, trials)) * bench.model.frame_seconds < 10 * options.minutes:
            trials.append(next(coming))
        bench.play(trials)
        latest = spread(list(steps)[before:])
        print(f"to minute {part * options.minutes / 6:g}: {resident_megabytes():.0f} MB, step {latest}", flush=True)
    print(f"all {len(steps)} steps: {spread(steps)}\nfinal text: {spread(bench.tally.final_delays)}")
    print(revisions(bench.tally))


def rescored(options: argparse.Namespace) -> None:
    decoder = Decoder.load(options.lm, rescorer=options.rescorer)
    bench = Bench(options, decoder)
    trials, tokens = bench.posteriors[: options.trials], bench.model.tokens
    last = [np.flatnonzero(~np.isin(rows.argmax(1), [0, tokens.index(SIL)]))[-1] + 1 for rows in trials]
    if options.abrupt:
        trials = [rows[:end] for rows, end in zip(trials, last, strict=True)]
    rest = np.median([len(rows) - end for rows, end in zip(trials, last, strict=True)]) * bench.model.frame_seconds
    signal, used = bench.play(trials, options.speed)
    print(f"{len(trials)} sentences, each ended a median {rest:.1f} s after its last phoneme")
    print(f"step: {spread(bench.tally.step_seconds)}\nfinal text: {spread(bench.tally.final_delays)}")
    print(f"{revisions(bench.tally)}\nthe core was busy for {used / signal:.0%} of {signal:.0f} s", flush=True)
    same = sum(decoder.decode(rows, tokens).text == text for rows, text in zip(trials, bench.texts, strict=True))
    wanted = [normalise(sentence).split() for sentence in bench.sentences[: len(trials)]]
    print(
        f"{same} texts equal the offline ones; WER {count_errors(wanted, [t.split() for t in bench.texts]).rate:.1f}%"
    )


def voice(options: argparse.Namespace) -> None:
    bench = Bench(options, Decoder.load(options.lm), options.vocoder)
    signal, used = bench.play(bench.posteriors[: options.trials])
    print(f"text and {bench.sound_seconds:.0f} s of sound from {signal:.0f} s: {signal / used:.1f} times real time")
    print(f"look-ahead of the sound: {1000 * bench.pipeline.sound_lookahead_seconds:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("hour", "rescored", "voice"))
    parser.add_argument("--samples", type=Path, required=True)
    parser.add_argument("--lm", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=60, help="hour: of signal, replayed at full speed")
    parser.add_argument("--trials", type=int, default=30, help="rescored and voice")
    parser.add_argument("--rescorer", default=DEFAULT_RESCORER)
    parser.add_argument("--speed", type=float, default=1, help="rescored: at inf, nothing is scored during speech")
    parser.add_argument("--abrupt", action="store_true", help="rescored: end each sentence on its last phoneme")
    parser.add_argument("--vocoder", default=GRIFFIN_LIM)
    parser.add_argument("--block", type=int, default=BLOCK_FRAMES)
    options = parser.parse_args()
    torch.set_num_threads(1)
    {"hour": hour, "rescored": rescored, "voice": voice}[options.part](options)


if __name__ == "__main__":
    main()
