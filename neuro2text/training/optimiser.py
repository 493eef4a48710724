"""The optimiser, with its parameter groups and learning-rate schedule."""

import math

import torch

from neuro2text.models.config import sized
from neuro2text.models.input_layers import Projection
from neuro2text.models.network import Network
from neuro2text.training.config import OptimiserConfig
from neuro2text.training.muon import Muon


def build_optimiser(network: Network, config: OptimiserConfig) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float, bool], list[torch.nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        decay = config.weight_decay if parameter.ndim > 1 and "bias" not in name else 0.0
        if name.startswith("input_layer.session_"):  # a day layer would decay to nothing, a correction to the mean
            decay = config.session_decay if isinstance(network.input_layer, Projection) else 0.0
        share = config.input_lr_share if name.startswith("input_layer.") else 1.0
        is_hidden = name.startswith(("encoder.", "regression.decoder.")) and name.endswith(".weight")
        orthogonal = config.kind == "muon" and is_hidden and parameter.ndim == 2
        groups.setdefault((share, decay, orthogonal), []).append(parameter)
    return {"adam": torch.optim.Adam, "muon": Muon}.get(config.kind or "", torch.optim.AdamW)(
        [
            {"params": group, "lr_share": share, "weight_decay": decay, "orthogonal": orthogonal}
            for (share, decay, orthogonal), group in groups.items()
        ],
        betas=config.betas,
        eps=config.eps,
        fused=True,
    )


def learning_rate(config: OptimiserConfig, step: int, steps: int | None) -> float:
    """Warms up, holds, then falls. While the number of steps is still unknown, it holds."""
    share = min((step + 1) / max(config.warmup_steps, 1), 1.0)
    if steps is not None and step > (start := max(config.warmup_steps, round(config.hold * steps))):
        done = (step - start) / (steps - start)
        left = 1 - done if config.decay == "linear" else (1 + math.cos(math.pi * done)) / 2
        share = config.final_lr_share + (1 - config.final_lr_share) * left
    return sized(config.lr) * share
