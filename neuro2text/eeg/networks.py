"""braindecode's convolutional networks, trained by the project's loop. Inputs are (windows, channels, samples)."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from neuro2text.io.device import default_device
from neuro2text.training.config import OptimiserConfig
from neuro2text.training.text_loop import fit_text_model

BATCH = 32
OPTIMISER = OptimiserConfig(lr=5e-3, weight_decay=0.05, warmup_steps=10)

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]  # of logits, labels and class weights


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits, labels, weights)


def squared_hinge(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    signs = 2 * nn.functional.one_hot(labels, logits.shape[1]) - 1
    return ((1 - signs * logits).relu().square().mean(1) * weights[labels]).mean()


def build_network(method: str, channels: int, samples: int, classes: int) -> nn.Module:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # from models that are not used here
        from braindecode.models import Deep4Net, EEGNet, ShallowFBCSPNet

    shape = {"n_chans": channels, "n_times": samples, "n_outputs": classes}
    if method == "eegnet":  # with the default momentum, batch statistics take thousands of steps to settle
        return EEGNet(**shape, batch_norm_momentum=0.1).eval()
    if method == "shallow-convnet":
        return ShallowFBCSPNet(**shape).eval()
    # The original kernels and pools need 441 samples, and with the original dropout a short training learns nothing.
    kernels = dict.fromkeys(("filter_length_2", "filter_length_3", "filter_length_4"), 5)
    return Deep4Net(**shape, **kernels, pool_time_length=2, pool_time_stride=2, drop_prob=0.2).eval()


def train_network(
    method: str, inputs: np.ndarray, labels: np.ndarray, classes: int, loss: Loss, steps: int, seed: int
) -> nn.Module:
    """Trains for a fixed number of steps, so that no held-out trial chooses when to stop."""
    torch.manual_seed(seed)
    device = default_device()
    network = build_network(method, inputs.shape[1], inputs.shape[2], classes).to(device)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # up to a third faster on a CPU
    weights = (len(labels) / classes / np.bincount(labels, minlength=classes).clip(1)).astype(np.float32)
    batches = np.random.default_rng(seed).integers(len(labels), size=(steps, BATCH))

    def step_loss(step: int) -> Tensor:
        rows = batches[step]
        batch, *given = (torch.as_tensor(array, device=device) for array in (inputs[rows], labels[rows], weights))
        return loss(network(batch.float()), *given)

    fit_text_model(network, step_loss, steps, OPTIMISER)
    return network.cpu()


@torch.no_grad()
def network_outputs(network: nn.Module, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logits, and the flattened input of the last layer."""
    hidden: list[Tensor] = []
    with network.get_submodule("final_layer").register_forward_pre_hook(lambda _, given: hidden.append(given[0])):
        logits = torch.cat([network(batch.float()) for batch in torch.as_tensor(inputs).split(BATCH)])
    return logits.numpy(), torch.cat(hidden).flatten(1).numpy()
