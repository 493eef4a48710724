"""SpeechBrain's HiFi-GAN, loaded as data: SpeechBrain's own loader would run whatever hyperparams.yaml names."""

import logging
import math
import re
from pathlib import Path
from typing import Any, Literal

import torch
import yaml
from pydantic import Field, PositiveInt
from torch import Tensor

from neuro2text.errors import InputError, reading
from neuro2text.io.config import Config, parse_config
from neuro2text.io.device import default_device
from neuro2text.io.hub import model_file
from neuro2text.io.text_files import read_text
from neuro2text.voice.mel import MelDefinition
from neuro2text.voice.vocoders import Vocoder

SETTINGS_FILE, WEIGHTS_FILE = "hyperparams.yaml", "generator.ckpt"
# The published files do not state their mel. Their rates are known by name, and the rest is our default.
RATES = {"tts-hifigan-libritts-16kHz": 16000, "tts-hifigan-libritts-22050Hz": 22050, "tts-hifigan-ljspeech": 22050}
MEL_KEYS = {
    "sample_rate": "sample_rate",
    "n_fft": "n_fft",
    "win_length": "window",
    "hop_length": "hop",
    "n_mel_channels": "bands",
    "mel_fmin": "f_min",
    "mel_fmax": "f_max",
}
FIXED_KEYS = {"power": "1", "mel_normalized": "false", "norm": "slaney", "mel_scale": "slaney"}

logger = logging.getLogger(__name__)


class GeneratorSettings(Config):
    in_channels: PositiveInt
    out_channels: int = Field(ge=1, le=1)
    resblock_type: Literal["1", "2"]
    resblock_dilation_sizes: list[list[PositiveInt]] = Field(min_length=1, max_length=8)
    resblock_kernel_sizes: list[PositiveInt] = Field(min_length=1, max_length=8)
    upsample_kernel_sizes: list[PositiveInt] = Field(min_length=1, max_length=8)
    upsample_initial_channel: int = Field(ge=1, le=2048)
    upsample_factors: list[PositiveInt] = Field(min_length=1, max_length=8)
    inference_padding: int = 5
    cond_channels: int = Field(default=0, ge=0, le=0)
    conv_post_bias: bool = True

    @property
    def context(self) -> int:
        """The receptive field on each side, in frames."""
        blocks = zip(self.resblock_kernel_sizes, self.resblock_dilation_sizes, strict=False)
        block = max(kernel // 2 * (sum(dilations) + len(dilations)) for kernel, dilations in blocks)
        frames, scale = 3.0, 1  # the first convolution has seven taps, and so has the last
        for kernel, factor in zip(self.upsample_kernel_sizes, self.upsample_factors, strict=False):
            scale *= factor
            frames += (kernel / 2 + block) / scale
        return math.ceil(frames + 3 / scale)


def read_settings(name: str) -> tuple[GeneratorSettings, MelDefinition]:
    path = model_file(name, SETTINGS_FILE)
    with reading(path, "a HiFi-GAN's settings"):
        values = dict(yaml.load(read_text(path), yaml.BaseLoader))  # this loader makes only text, lists and dicts

        def resolved(value: Any) -> Any:
            reference = isinstance(value, str) and re.fullmatch(r"<(\w+)>", value)  # written `!ref <key>`
            return resolved(values[reference[1]]) if reference else value

        if not isinstance(values.get("generator"), dict):
            raise ValueError("it describes no generator")
        settings = parse_config(GeneratorSettings, {k: resolved(v) for k, v in values["generator"].items()}, path)
        mel = {ours: resolved(values[theirs]) for theirs, ours in MEL_KEYS.items() if theirs in values}
        for key, only in FIXED_KEYS.items():
            if str(resolved(values.get(key, only))).lower().removesuffix(".0") != only:
                raise InputError(f"{path}: its mel has {key} {values[key]}, and models are trained only with {only}")
    if "sample_rate" not in mel:
        mel["sample_rate"] = RATES.get(Path(name).name, MelDefinition().sample_rate)
        if Path(name).name not in RATES:
            logger.warning("%s has no sample_rate line, so it is taken to be %d", path, mel["sample_rate"])
    built = {"bands": settings.in_channels, "hop": math.prod(settings.upsample_factors)}
    definition = parse_config(MelDefinition, built | mel, path)
    if (definition.bands, definition.hop) != tuple(built.values()):
        raise InputError(f"{path}: its generator does not have the bands and the hop of its mel")
    return settings, definition


class HifiGan(Vocoder):
    def __init__(self, name: str) -> None:
        settings, self.definition = read_settings(name)
        weights = model_file(name, WEIGHTS_FILE)
        from speechbrain.lobes.models.HifiGAN import HifiganGenerator

        with reading(weights, "the plain weights of this generator"):
            generator = HifiganGenerator(**settings.model_dump())
            generator.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
        generator.remove_weight_norm()
        self._device = default_device()
        self.name, self.context, self._generator = name, settings.context, generator.to(self._device).eval()
        self._padding = max(settings.inference_padding, 0)

    def _synthesise(self, mel: Tensor) -> Tensor:
        # As SpeechBrain does, the end frames repeat; unlike it, we cut their samples off again.
        frames, hop = len(mel), self.definition.hop
        padded = mel[torch.arange(-self._padding, max(frames + self._padding, 5)).clamp(0, frames - 1)]
        return self._generator(padded.T[None].to(self._device))[0, 0, self._padding * hop :][: frames * hop]
