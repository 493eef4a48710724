"""Fills in what a config leaves open, from the data, the device and the time allowed."""

from typing import Any, NamedTuple

import numpy as np
import torch

from neuro2text.io.config import parse_config
from neuro2text.training.config import TrainConfig
from neuro2text.training.examples import Examples
from neuro2text.training.hardware import uses_cuda


class Size(NamedTuple):
    projection: int
    width: int
    layers: int
    least_tokens: int  # of training labels; a larger model only overfits fewer


SIZES = (Size(64, 128, 4, 0), Size(96, 192, 6, 80_000), Size(128, 256, 8, 150_000))
# The longest output frame in seconds, and the frames that a token must then still have.
FRAME_LIMITS = ((0.08, 1.4), (0.12, 2.0))
LOOKAHEAD_FRAMES = 4
TRIALS_PER_SESSION = 10  # for sessions to get their own weights
EPOCHS, FEWEST_STEPS = 60, 600
CALM_SHARE = 0.15  # for a voice
TIMED_EPOCHS = 200  # the most that a generous time limit is used for
CORE_FLOPS = 3e10  # rough sustained speeds, used only to choose a size
GPU_FLOPS = 5e12


def _frames_per_token(examples: Examples) -> float:
    """In the faster trials. Where duration follows the labels' length, the slope leaves out the silence around them."""
    frames, tokens = examples.corpus.frames, np.maximum(examples.needed_frames, 1)
    ratio = float(np.quantile(frames / tokens, 0.1))
    if frames.std() and tokens.std() and np.corrcoef(frames, tokens)[0, 1] > 0.5:
        return min(ratio, float(np.polyfit(tokens, frames, 1)[0]))
    return ratio


def _stride(examples: Examples, rate: float, halvings: int) -> int:
    """80 ms; less where CTC would run short of frames, and more for slow speech, which then trains faster."""
    frames_per_token = _frames_per_token(examples)
    stride = max(min(seconds * rate + 0.5, frames_per_token / needed) for seconds, needed in FRAME_LIMITS)
    return max(int(stride / halvings), 1)


def _size(config: TrainConfig, examples: Examples, stride: int) -> Size:
    """The largest that the labels support, and that can finish enough epochs in time."""
    speed = config.nodes * (GPU_FLOPS * config.devices if uses_cuda(config) else CORE_FLOPS * torch.get_num_threads())
    frames, channels = examples.corpus.frames.sum(), len(examples.corpus.info.channels)
    for size in reversed(SIZES[1:]):
        encoder = size.width * (2 * stride * size.projection + 3 * size.width * size.layers) / stride
        minutes = EPOCHS / 2 * frames * 6 * (channels * size.projection + encoder) / speed / 60
        if examples.needed_frames.sum() >= size.least_tokens and minutes <= (config.max_minutes or 60):
            return size
    return SIZES[0]


def _fill(section: dict[str, Any], **defaults: Any) -> None:
    section.update({name: value for name, value in defaults.items() if section[name] is None})


def fill_sizes(config: TrainConfig, examples: Examples, rate: float) -> TrainConfig:
    values, corpus = config.model_dump(), examples.corpus
    model, kind = values["model"], config.model.encoder.kind
    halvings = 2**config.model.front_end.blocks if config.model.front_end else 1
    stride = _stride(examples, rate, halvings)
    _fill(model["patch"], stride=min(stride, config.model.patch.size or stride))
    _fill(model["patch"], size=2 * model["patch"]["stride"])
    size = _size(config, examples, halvings * model["patch"]["stride"])
    if config.model.input.kind == "projection":
        per_session = len(examples) >= TRIALS_PER_SESSION * len(corpus.sessions) or len(corpus.sessions) == 1
        _fill(model["input"], width=min(size.projection, len(corpus.info.channels)), per_session=per_session)
    if kind != "plugin":
        layers = size.layers if kind == "conv" else size.layers // 2  # the others' layers cost twice as much or more
        _fill(model["encoder"], width=size.width, layers=layers, dropout=0.1)
    if kind in ("conv", "transformer", "conformer"):
        _fill(model["encoder"], lookahead=LOOKAHEAD_FRAMES)
    learner = (model["regression"]["decoder"] if config.base else None) or model["encoder"]
    _fill(values["optimiser"], lr=0.005 * min(SIZES[0].width / (learner["width"] or size.width), 1))
    _fill(values, batch_size=max(32 if uses_cuda(config) else 16, 4 * config.devices * config.nodes))
    speaks = config.model.regression is not None and config.model.regression.target == "mel"
    _fill(values["optimiser"], kind="muon" if speaks else "adamw")
    _fill(values, calm_share=CALM_SHARE * speaks)
    epochs = TIMED_EPOCHS if config.max_minutes else EPOCHS
    _fill(values, steps=max(epochs * len(examples) // values["batch_size"], FEWEST_STEPS))
    return parse_config(TrainConfig, values, "the config, with its sizes filled in")
