"""What can be worked out from the data before the first step: channel statistics, and where speech lies in them.

From random weights, CTC first learns to say nothing, and on noisy signals may stay on that plateau for a long time.
A projection that starts on the right directions leaves it within an epoch or two.
"""

import torch
from torch import Tensor

from neuro2text.features.normalise import Moments
from neuro2text.io.progress import progress
from neuro2text.models.input_layers import Projection
from neuro2text.models.model import Model
from neuro2text.training.examples import Examples

STATISTICS_TRIALS = 100  # a session
DISCRIMINANT_VALUES = 400_000_000  # of signal, at most
TIMING_SPREAD = 0.7  # tokens; how unsure an evenly spaced alignment is taken to be
SCALE, SPARE_SCALE = 0.5, 0.15  # of the discriminants, and of the random dimensions beyond them
RIDGE = 0.05  # of the mean channel's variance


def fit_normaliser(model: Model, examples: Examples) -> None:
    if model.network.normaliser is None:
        return
    moments = []
    for session in progress(model.sessions, "channel statistics", unit="session"):
        sample = examples.corpus.select(sessions=[session]).spread(STATISTICS_TRIALS)
        moments.append(Moments(trial.features for trial in sample))
    model.network.normaliser.fit(moments)


@torch.no_grad()
def fit_projection(model: Model, examples: Examples) -> None:
    """Starts the projection on the linear discriminants of the tokens, spread evenly over each trial."""
    projection = model.network.input_layer
    if not isinstance(projection, Projection) or not model.tokens:
        return
    covariance, cross = _covariances(model, examples)
    ridge = RIDGE * covariance.diagonal().mean() + 1e-12
    variances, axes = torch.linalg.eigh(covariance)
    whiten = axes * (variances + ridge).rsqrt() @ axes.T
    directions = torch.linalg.svd(whiten @ cross, full_matrices=False).U[:, : projection.width]
    projection.weight.mul_(SPARE_SCALE)
    projection.weight[:, : directions.shape[1]] = SCALE * whiten @ directions


def _covariances(model: Model, examples: Examples) -> tuple[Tensor, Tensor]:
    """Of the channels with each other and with the tokens, after averaging the frames of each stride."""
    network, channels = model.network, len(model.spec.channels)
    sample = examples.spread(int(DISCRIMINANT_VALUES / channels / examples.corpus.frames.mean()) + 1)
    index = {token: position for position, token in enumerate(model.tokens)}
    covariance, cross = torch.zeros(channels, channels), torch.zeros(len(index), channels)
    counts, total = torch.zeros(len(index)), torch.zeros(channels)
    pairs = zip(sample.corpus, sample.labels, strict=True)
    for trial, labels in progress(pairs, "first projection", total=len(sample), unit="trial"):
        stride = min(network.stride, len(trial.features))
        frames = len(trial.features) // stride
        signal = torch.from_numpy(trial.features[: frames * stride]).view(1, frames, stride, channels).mean(2)
        if network.normaliser:
            signal = network.normaliser(signal, torch.tensor([model.session_index(trial.session)]))
        signal, tokens = signal[0], torch.tensor([0, *(index[token] for token in labels), 0])  # rest at both ends
        distances = torch.linspace(-0.5, len(tokens) - 0.5, frames) - torch.arange(len(tokens))[:, None]
        shares = (-0.5 * (distances / TIMING_SPREAD) ** 2).softmax(0)  # (tokens, frames)
        covariance.addmm_(signal.T, signal)
        cross.index_add_(0, tokens, shares @ signal)
        counts.index_add_(0, tokens, shares.sum(1))
        total += signal.sum(0)
    mean = total / counts.sum()
    cross = (cross - counts[:, None] * mean) / counts.clamp(min=1).sqrt()[:, None]
    return (covariance / counts.sum() - mean[:, None] * mean).double(), cross.T.double()
