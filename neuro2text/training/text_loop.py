"""Training steps for models that learn from text, with the same trainer and schedule as the encoders."""

import math
from collections.abc import Callable
from typing import Any

import lightning
import torch
from torch import Tensor, nn

from neuro2text.errors import InputError
from neuro2text.io.progress import progress
from neuro2text.training.config import OptimiserConfig, TrainConfig
from neuro2text.training.hardware import fit
from neuro2text.training.optimiser import learning_rate


class _TextLoop(lightning.LightningModule):
    def __init__(self, network: nn.Module, loss: Callable[[int], Tensor], steps: int, config: OptimiserConfig) -> None:
        super().__init__()
        self.network, self.loss, self.steps, self.config = network, loss, steps, config
        self.bar = progress(None, "training", total=steps, unit="step")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        parameters, config = list(self.network.parameters()), self.config
        groups: list[dict[str, Any]] = [
            {"params": [each for each in parameters if each.ndim > 1], "weight_decay": config.weight_decay},
            {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=config.betas, eps=config.eps, fused=True)
        return self.optimiser

    def train_dataloader(self) -> range:
        return range(self.steps)

    def training_step(self, step: int) -> Tensor:
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate(self.config, step, self.steps)
        loss = self.loss(step)
        if not math.isfinite(value := loss.item()):
            raise InputError(f"training diverged at step {step + 1}: lower the learning rate")
        self.bar.set_postfix_str(f"loss {value:.3f}", refresh=False)
        self.bar.update()
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.config.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.config.clip, foreach=True)


def fit_text_model(network: nn.Module, loss: Callable[[int], Tensor], steps: int, config: OptimiserConfig) -> None:
    """Minimises `loss(step)` with AdamW, on CUDA where there is one. Leaves the network in evaluation mode."""
    device = next(network.parameters()).device
    loop = _TextLoop(network.train(), loss, steps, config)
    with loop.bar:
        fit(loop, TrainConfig())
    network.zero_grad()
    network.to(device).eval()
