"""The T12 and T15 baselines' PyTorch checkpoints, read without running anything in them."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from torch import Tensor

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.intracortical import RATE
from neuro2text.errors import InputError, reading
from neuro2text.features.smoothing import Smoother, SmoothingConfig
from neuro2text.io.config import parse_config
from neuro2text.io.text_files import read_text
from neuro2text.models.config import ModelSpec
from neuro2text.models.model import Model
from neuro2text.text.tokens import TOKENS

T15_WEIGHTS, T12_WEIGHTS = "best_checkpoint", "modelWeights"
T15_SMALLEST_TAP = 0.01
T12_DAYS = (
    *("04.28", "05.05", "05.17", "05.19", "05.24", "05.26", "06.02", "06.07", "06.14", "06.16", "06.21", "06.23"),
    *("06.28", "07.05", "07.14", "07.21", "07.27", "07.29", "08.02", "08.11", "08.13", "08.18", "08.23", "08.25"),
)
_GRU_WEIGHT = re.compile(r"gru(?:_decoder)?\.(\w+)_l(\d+)(_reverse)?")


def import_checkpoint(path: Path) -> Model:
    """`path` is the weights file, its folder, or for T15 the folder above that."""
    for found in (path, path / T15_WEIGHTS, path / "checkpoint" / T15_WEIGHTS, path / T12_WEIGHTS):
        if found.is_file():
            with reading(found, "a T12 or T15 checkpoint"):
                try:
                    stored = _load_tensors(found)
                    return (
                        _t15(found, stored["model_state_dict"]) if "model_state_dict" in stored else _t12(found, stored)
                    )
                except KeyError as error:
                    raise ValueError(f"it, or the args beside it, has no {error}") from error
    raise InputError(f"{path}: found neither T15's {T15_WEIGHTS} nor T12's {T12_WEIGHTS}")


def _load_tensors(path: Path) -> dict[str, Any]:
    # T15 stores its scores and learning rates as NumPy scalars, whose module was renamed in NumPy 2.
    scalar = np.float64().__reduce__()[0]
    allowed: list[Any] = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    allowed += [np.dtype, *(type(np.dtype(code)) for code in ("f2", "f4", "f8", "i4", "i8"))]
    try:
        with torch.serialization.safe_globals(allowed):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ValueError("it holds something other than tensors and numbers; nothing in it was run") from error


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it names the code {module}.{name}, which was not run")


def _unwrapped(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Without the prefixes that torch.compile and DataParallel add."""
    return {re.sub(r"^(_orig_mod\.|module\.)+", "", name): value.float() for name, value in weights.items()}


def _t15(path: Path, stored: dict[str, Tensor]) -> Model:
    theirs = _unwrapped(stored)
    with reading(path.with_name("args.yaml"), "YAML"):
        args = yaml.safe_load(read_text(path.with_name("args.yaml")))
    shape, sessions, transforms = args["model"], args["dataset"]["sessions"], args["dataset"]["data_transforms"]
    config = {
        "input": {"kind": "day", "dropout": shape["input_network"]["input_layer_dropout"]},
        "patch": {"size": shape["patch_size"] or 1, "stride": shape["patch_stride"] or 1, "pad": False},
        "encoder": {"width": shape["n_units"], "layers": shape["n_layers"], "dropout": shape["rnn_dropout"]},
    }
    weights = {
        "input_layer.session_weight": torch.stack([theirs[f"day_weights.{day}"] for day in range(len(sessions))]),
        "input_layer.session_bias": torch.stack([theirs[f"day_biases.{day}"] for day in range(len(sessions))]),
        "encoder.start": theirs["h0"].flatten(),
    }
    if transforms["smooth_data"]:
        sd = transforms["smooth_kernel_std"]
        whole = Smoother(SmoothingConfig(sd=sd, taps=2 * int(4 * sd + 0.5) + 1)).kernel  # SciPy's reach
        smoothing = SmoothingConfig(sd=sd, taps=int((whole > T15_SMALLEST_TAP).sum()), pad=False)
        config["smoothing"], weights["smoother.kernel"] = smoothing.model_dump(), Smoother(smoothing).kernel
    return _model(path, config, sessions, weights, theirs, "out")


def _t12(path: Path, stored: dict[str, Tensor]) -> Model:
    theirs = _unwrapped(stored)
    days, channels, _ = theirs["dayWeights"].shape
    with reading(path.with_name("args"), "T12's training arguments"), path.with_name("args").open("rb") as file:
        args = _PlainUnpickler(file).load()
    kernel = theirs["gaussianSmoother.weight"][0, 0]
    encoder = {"width": args["nUnits"], "layers": args["nLayers"], "dropout": args["dropout"]}
    config = {
        "smoothing": {"sd": args["gaussianSmoothWidth"], "taps": len(kernel)},
        "input": {"kind": "day"},
        "patch": {"size": args["kernelLen"], "stride": args["strideLen"], "pad": False},
        "encoder": encoder | {"bidirectional": args["bidirectional"]},
    }
    for name in [name for name in theirs if name.startswith("gru_decoder.weight_ih_l0")]:
        theirs[name] = theirs[name].unflatten(1, (channels, -1)).transpose(1, 2).flatten(1)  # theirs is channel-major
    weights = {
        "smoother.kernel": kernel,
        "input_layer.session_weight": theirs["dayWeights"],
        "input_layer.session_bias": theirs["dayBias"],
        "encoder.start": torch.zeros(args["nUnits"]),
    }
    if days > len(T12_DAYS):
        raise ValueError(f"it has {days} days, and the T12 release has {len(T12_DAYS)}")
    return _model(path, config, [f"t12.2022.{day}" for day in T12_DAYS[:days]], weights, theirs, "fc_decoder_out")


def _model(
    path: Path, config: Any, sessions: list[str], weights: dict[str, Tensor], theirs: dict[str, Tensor], head: str
) -> Model:
    """Adds what the two layouts share: a GRU and a linear head over the standard tokens."""
    for name, value in theirs.items():
        if match := _GRU_WEIGHT.fullmatch(name):
            weights[f"encoder.layers.{match[2]}.{int(bool(match[3]))}.rnn.{match[1]}_l0"] = value
    weights |= {f"head.output.{part}": theirs[f"{head}.{part}"] for part in ("weight", "bias")}
    config = config | {"normalise": False, "encoder": config["encoder"] | {"kind": "gru"}}
    channels = CorpusInfo.numbered(weights["input_layer.session_bias"].shape[2]).channels
    spec = {"rate": RATE, "channels": channels, "sessions": sessions, "tokens": TOKENS, "model": config}
    return Model(parse_config(ModelSpec, spec, path), weights)
