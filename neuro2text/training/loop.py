"""The training loop, on Lightning."""

import math
import os
import time
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from neuro2text.errors import InputError, import_extra
from neuro2text.io.progress import progress
from neuro2text.models.batch import Batch
from neuro2text.models.config import sized
from neuro2text.models.model import Model
from neuro2text.training.augment import Augmenter, calmed
from neuro2text.training.config import TrainConfig
from neuro2text.training.examples import CACHE_BYTES, Batches, Examples
from neuro2text.training.optimiser import build_optimiser, learning_rate
from neuro2text.training.state import RunState

CURVE_STEPS = 50
TIMED_SHARE = 0.1  # of the time allowed, after which the speed so far fixes the number of steps
UNTIMED_STEPS = 3  # the first ones, which also set up kernels and caches
SAFETY = 0.95
LOADER_PROCESSES = 4  # for each GPU


def _badness(error: float | None, regression: float | None) -> float:
    return (error or 0) / 100 + (regression or 0)


class Loop(lightning.LightningModule):
    """Counts its own steps, and seeds each from its number, so that a `RunState` is all that a resumed run needs."""

    def __init__(self, model: Model, batches: Batches, val: Examples, state: RunState, checkpoint: Path) -> None:
        super().__init__()
        self.model, self.network, self.batches, self.val = model, model.network, batches, val
        self.state, self.checkpoint = state, checkpoint
        self.config = TrainConfig.model_validate(state.config)
        self.created = time.time()

    @property
    def steps(self) -> int | None:
        """None until the time allowed has been turned into a number of steps."""
        return None if self.config.max_minutes else self.config.steps

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.optimiser = build_optimiser(self.network, self.config.optimiser)
        if self.state.optimiser:
            self.optimiser.load_state_dict(self.state.optimiser)
        return self.optimiser

    def train_dataloader(self) -> DataLoader[Batch]:
        gpu = self.device.type == "cuda"
        self.batches.rank, self.batches.processes = self.global_rank, self.trainer.world_size
        self.batches.cache_bytes = 0 if gpu else CACHE_BYTES // self.config.devices
        steps = range(self.state.step, sized(self.config.steps))
        workers = min(LOADER_PROCESSES, (os.cpu_count() or 1) // self.config.devices) if gpu else 0
        return DataLoader(self.batches, batch_size=None, sampler=steps, num_workers=workers, pin_memory=gpu)

    def on_train_start(self) -> None:
        self.network.train()
        state, leader = self.state, self.trainer.is_global_zero
        self.origin, self.processor_origin = self.created - state.seconds, time.process_time() - state.processor_seconds
        self.saved = self.ended = time.time()
        self.losses: list[Tensor] = []
        self.timings: list[tuple[float, int]] = []  # seconds and frames of each step, until the count is fixed
        self.bar = progress(None, "training", total=self.steps, initial=state.step, unit="step", disable=not leader)
        self.board = None
        if self.config.tensorboard and leader:
            writer = import_extra("torch.utils.tensorboard", "tensorboard").SummaryWriter
            self.board = writer(self.config.tensorboard, purge_step=state.step + 1)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self.state.loading_seconds += time.time() - self.ended
        seed = int(np.random.SeedSequence([self.config.seed, self.state.step, self.global_rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        self.lr = learning_rate(self.config.optimiser, self.state.step, self.steps)
        for group in self.optimiser.param_groups:
            group["lr"] = self.lr * group["lr_share"]

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch.to(device)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        augment, step = self.config.augment, self.state.step
        if self.steps and step >= (1 - (self.config.calm_share or 0)) * self.steps:
            augment = calmed(augment)
        loss = self.network.loss(batch, Augmenter(augment, step / self.batches.per_epoch))
        self.losses.append(loss.detach())
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.config.optimiser.clip:  # Lightning's own clipping refuses fused optimisers under mixed precision
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.config.optimiser.clip, foreach=True)

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        state, now = self.state, time.time()
        state.step_seconds += now - self.ended
        if self.steps is None:
            self.timings.append((now - self.ended, int(self.batches.frames[self.batches.trials(state.step)].sum())))
        state.step += 1
        self.bar.update()
        if self.steps is None and (len(self.timings) > UNTIMED_STEPS or state.step == self.config.steps):
            self._fix_steps()
        finished = self.trainer.should_stop = state.step == self.steps
        count = self.config.validations
        validating = self.steps is not None and (state.step * count) % self.steps < count
        saving = finished or now - self.saved >= self.config.checkpoint_seconds
        if validating or saving or state.step % CURVE_STEPS == 0:
            self._record(validating)
        if saving and self.trainer.is_global_zero:
            state.weights, state.optimiser = self.network.state_dict(), self.optimiser.state_dict()
            state.save(self.checkpoint)
            self.saved = now
        self.ended = time.time()

    def on_train_end(self) -> None:
        self.bar.close()
        if self.board:
            self.board.close()

    def _fix_steps(self) -> None:
        """Once enough steps have been timed, stores how many fit in the time allowed."""
        step, most, steps = self.state.step, sized(self.config.steps), None
        left = 60 * sized(self.config.max_minutes) - (time.time() - self.origin)
        timed = self.state.step_seconds
        if step == most:
            steps = most
        elif timed >= TIMED_SHARE * (timed + left):
            seconds, frames = np.sum(self.timings[UNTIMED_STEPS:], axis=0)
            # Decoding a frame costs about half as much as training on it.
            validation = self.config.validations * self.val.corpus.frames.sum() / 2
            affordable = SAFETY * left * frames / seconds - validation
            steps = min(most, step + max(int(affordable * self.batches.per_epoch / self.batches.frames.sum()), 1))
        if (steps := self.trainer.strategy.broadcast(steps)) is None:
            return
        # The rate has been held until now. Storing that too lets the stored config repeat this run exactly.
        optimiser = self.config.optimiser.model_copy(update={"hold": max(self.config.optimiser.hold, step / steps)})
        self.config = self.config.model_copy(update={"steps": steps, "max_minutes": None, "optimiser": optimiser})
        self.state.config, self.bar.total, self.saved = self.config.model_dump(mode="json"), steps, -math.inf

    def _validate(self) -> dict[str, float]:
        """Keeps the weights if they are the best so far."""
        state = self.state
        error = self.val.error_rate(self.model) if self.network.head else None
        regression = None
        if self.network.regression:
            regression = self.val.that_it_can_spell(self.model).regression_loss(self.model)
        self.network.train()
        if not state.best_step or _badness(error, regression) <= _badness(state.best_error, state.best_regression):
            state.best_error, state.best_regression, state.best_step = error, regression, state.step
            state.best_weights = {name: value.cpu().clone() for name, value in self.network.state_dict().items()}
        scores = {"val_error": error, "val_regression": regression}
        return {name: score for name, score in scores.items() if score is not None}

    def _record(self, validating: bool) -> None:
        state = self.state
        loss = float(torch.stack(self.losses).mean())
        self.losses.clear()
        if not math.isfinite(loss):
            raise InputError(f"training diverged by step {state.step}: lower optimiser.lr")
        if not self.trainer.is_global_zero:
            return
        row = {"lr": self.lr, "loss": loss}
        if validating and len(self.val):
            row |= self._validate()
            shown = (f"{name.replace('_', ' ')} {value:.3g}" for name, value in row.items() if name != "lr")
            self.bar.set_postfix_str(", ".join(shown), refresh=False)
        if self.board:
            for name, value in row.items():
                self.board.add_scalar(name, value, state.step)
        state.seconds, state.processor_seconds = time.time() - self.origin, time.process_time() - self.processor_origin
        times = {"step": state.step, "seconds": state.seconds, "processor_seconds": state.processor_seconds}
        state.curves.append(times | row)
