"""One session's channel statistics, renewed a trial at a time. No label is read."""

import numpy as np

from neuro2text.corpus.trial import Trial
from neuro2text.features.normalise import Moments
from neuro2text.models.batch import Batch
from neuro2text.models.model import Model

STATISTICS_SECONDS = 30  # of features, before a session's own statistics beat the carried-over ones
DROPOUT = 10.0  # of log power, below a raw trial's loud frames; rest is not nearly so quiet


def needs_scaling(model: Model, session: str) -> bool:
    """Gains change whenever electrodes are put on again, so even one raw trial beats the carried-over statistics."""
    return model.spec.raw is not None and model.spec.model.normalise and not model.knows(session)


class Scaler:
    """Works on a copy, `self.model`, which can decode at any time."""

    def __init__(self, model: Model, session: str) -> None:
        self.model, self.session, self._moments = model.with_session(session), session, Moments()
        self._least_frames = 0 if needs_scaling(model, session) else STATISTICS_SECONDS * model.spec.rate

    def measure(self, trial: Trial) -> None:
        self._moments.add(self._frames(trial))
        if self.model.network.normaliser and self._moments.frames >= self._least_frames:
            self.model.network.normaliser.fit_session(self.model.session_index(self.session), self._moments)

    def forget(self) -> None:
        """The next trial alone gives the statistics."""
        self._moments, self._least_frames = Moments(), 0

    def distance(self, trial: Trial) -> float:
        """How many SDs its median feature lies from the session's mean, on average."""
        if (normaliser := self.model.network.normaliser) is None:
            return 0.0
        batch = Batch.of([self._frames(trial)], [self.model.session_index(self.session)]).to(self.model.device)
        return normaliser(batch.signal, batch.sessions).mean(1).abs().median().item()

    def _frames(self, trial: Trial) -> np.ndarray:
        frames = self.model.batch([trial], labelled=False).signal[0].cpu().numpy()
        if self.model.spec.raw is None:
            return frames
        levels = np.median(frames[:, : -len(self.model.spec.raw.channels)], axis=1)  # without the slow waves
        return frames[levels > np.quantile(levels, 0.9) - DROPOUT]
