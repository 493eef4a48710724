"""Training steps for models that learn from text, with the encoders' schedule.

They run in one process and never resume, so Lightning would add nothing but its seconds of start-up.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from neuro2text.errors import InputError
from neuro2text.io.progress import progress
from neuro2text.training.config import OptimiserConfig
from neuro2text.training.optimiser import learning_rate


def fit_text_model(network: nn.Module, loss: Callable[[int], Tensor], steps: int, config: OptimiserConfig) -> None:
    """Minimises `loss(step)` with AdamW, on the network's device. Leaves the network in evaluation mode."""
    parameters = list(network.train().parameters())
    groups: list[dict[str, Any]] = [
        {"params": [each for each in parameters if each.ndim > 1], "weight_decay": config.weight_decay},
        {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=config.betas, eps=config.eps, fused=True)
    with progress(range(steps), "training", unit="step") as bar:
        for step in bar:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(config, step, steps)
            if not math.isfinite(value := (current := loss(step)).item()):
                raise InputError(f"training diverged at step {step + 1}: lower the learning rate")
            current.backward()
            if config.clip:
                nn.utils.clip_grad_norm_(parameters, config.clip, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            bar.set_postfix_str(f"loss {value:.3f}", refresh=False)
    network.eval()
