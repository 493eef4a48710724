"""The five classifiers of a window as speech or idle. Each is wholly described by a few named arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy.fft import irfft, rfft

from neuro2text.corpus.store import spread_evenly
from neuro2text.eeg.config import Method, WindowsConfig
from neuro2text.eeg.windows import Whitener, cut, window_starts
from neuro2text.errors import InputError

CSP_BANDS = (1, 8, 14, 30, 60, 129)  # edges in Hz
CSP_COMPONENTS = 4  # a band
CSP_WINDOWS = 1500  # at most: enough for two covariances
WHITENER_WINDOWS = 500

Arrays: TypeAlias = dict[str, np.ndarray]
Outputs: TypeAlias = tuple[np.ndarray, np.ndarray]  # (windows,) margins, positive for speech; (windows, features)


@dataclass(frozen=True)
class Windowing:
    rate: float
    size: int  # samples
    hop: float

    @classmethod
    def of(cls, config: WindowsConfig, rate: float) -> "Windowing":
        return cls(rate, round(config.window * rate), max(config.hop * rate, 1))

    def cut(self, signal: np.ndarray) -> np.ndarray:
        return cut(signal, self.size, self.hop)


@dataclass(frozen=True)
class SpeechModel:
    method: Method
    whitener: Whitener
    arrays: Arrays

    @cached_property
    def outputs(self) -> Callable[[np.ndarray], Outputs]:
        """Of whitened windows."""
        if self.method.startswith("csp"):
            return self._csp_outputs
        import torch

        from neuro2text.eeg.networks import build_network, network_outputs

        network = build_network(self.method, len(self.whitener.gains), self.whitener.samples, 2)
        network.load_state_dict({name: torch.as_tensor(array) for name, array in self.arrays.items()})

        def outputs(windows: np.ndarray) -> Outputs:
            logits, hidden = network_outputs(network, windows)
            return logits[:, 1] - logits[:, 0], hidden

        return outputs

    def _csp_outputs(self, windows: np.ndarray) -> Outputs:
        features = _csp_features(windows, self.arrays["filters"], self.arrays["masks"])
        return features @ self.arrays["weights"] + self.arrays["bias"], features


def train_models(
    methods: Sequence[Method], signals: Sequence[np.ndarray], speech: np.ndarray, grid: Windowing, config: WindowsConfig
) -> list[SpeechModel]:
    """`speech` is 1 or 0 for each signal. The two classes weigh the same, however many windows each has."""
    places = [
        (trial, start)
        for trial, signal in enumerate(signals)
        for start in window_starts(0, len(signal) - grid.size, grid.hop)
    ]
    places = [places[place] for place in spread_evenly(len(places), config.training_windows)]
    labels = speech[[trial for trial, _ in places]]

    def windows(chosen: np.ndarray | list[int]) -> np.ndarray:
        return np.stack([signals[places[place][0]][places[place][1] :][: grid.size] for place in chosen])

    sample = spread_evenly(len(places), WHITENER_WINDOWS)
    whitener = Whitener.fit(windows(sample), labels[sample], grid.rate)
    if not whitener.gains.any():
        raise InputError("every channel of the training trials is flat")
    batches = np.array_split(np.arange(len(places)), len(places) // WHITENER_WINDOWS + 1)
    inputs = np.concatenate([whitener(windows(batch)) for batch in batches])
    trained = _train_csp(inputs, labels, grid, config.seed) if any(name.startswith("csp") for name in methods) else {}
    return [
        SpeechModel(method, whitener, trained.get(method) or _train_network(method, inputs, labels, config))
        for method in methods
    ]


def _train_network(method: Method, inputs: np.ndarray, labels: np.ndarray, config: WindowsConfig) -> Arrays:
    from neuro2text.eeg.networks import cross_entropy, train_network

    network = train_network(method, inputs, labels, 2, cross_entropy, config.steps, config.seed)
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def _csp_features(windows: np.ndarray, filters: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The log power of each band's components. `filters` is (bands, components, channels)."""
    components = filters.reshape(-1, filters.shape[2]) @ windows  # (windows, bands * components, samples)
    power = abs(rfft(components)) ** 2 * masks.repeat(filters.shape[1], axis=0)
    return np.log(power.sum(2) + 1e-6)


def _train_csp(inputs: np.ndarray, labels: np.ndarray, grid: Windowing, seed: int) -> dict[str, Arrays]:
    """Both CSP methods, which share their filters."""
    from mne import use_log_level
    from mne.decoding import CSP
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    sides = [np.flatnonzero(labels == side) for side in (0, 1)]
    chosen = np.concatenate([side[spread_evenly(len(side), CSP_WINDOWS // 2)] for side in sides])
    spectra = rfft(inputs[chosen])
    hertz = np.arange(spectra.shape[2]) * grid.rate / grid.size
    masks = np.array([(low <= hertz) & (hertz < min(high, grid.rate / 2)) for low, high in pairwise(CSP_BANDS)])
    masks, filters = masks[masks.any(1)].astype(np.float32), []
    for mask in masks:
        with use_log_level("error"):
            csp = CSP(reg=0.01, rank="full").fit(irfft(spectra * mask).astype(float), labels[chosen])
        filters.append(csp.filters_[:CSP_COMPONENTS])
    shared = {"filters": np.array(filters, np.float32), "masks": masks}
    scaler = StandardScaler()
    features = scaler.fit_transform(_csp_features(inputs, **shared))
    classifiers = {
        "csp-svm": LinearSVC(C=0.1, class_weight="balanced", random_state=seed),
        "csp-lda": LinearDiscriminantAnalysis("lsqr", shrinkage=0.01, priors=[0.5, 0.5]),
    }
    trained = {}
    for name, classifier in classifiers.items():
        weights = classifier.fit(features, labels).coef_[0] / scaler.scale_
        trained[name] = shared | {"weights": weights, "bias": classifier.intercept_ - weights @ scaler.mean_}
    return trained
