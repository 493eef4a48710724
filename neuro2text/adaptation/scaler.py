"""One session's channel statistics, renewed a trial at a time. No label is read."""

from neuro2text.corpus.trial import Trial
from neuro2text.features.normalise import Moments
from neuro2text.models.model import Model

STATISTICS_SECONDS = 30  # of features, before a session's own statistics beat the carried-over ones
FAR_SDS = 2.0  # from the mean; rest lies nearer


def needs_scaling(model: Model, session: str) -> bool:
    """Gains change whenever electrodes are put on again, so even one raw trial beats the carried-over statistics."""
    return model.spec.raw is not None and model.spec.model.normalise and not model.knows(session)


class Scaler:
    """Works on a copy, `self.model`, which can decode at any time."""

    def __init__(self, model: Model, session: str) -> None:
        self.model, self.session, self._moments = model.with_session(session), session, Moments()
        self._least_frames = 0 if needs_scaling(model, session) else STATISTICS_SECONDS * model.spec.rate

    def measure(self, trial: Trial) -> None:
        self._moments.add(self.model.batch([trial], labelled=False).signal[0].cpu().numpy())
        if self.model.network.normaliser and self._moments.frames >= self._least_frames:
            self.model.network.normaliser.fit_session(self.model.session_index(self.session), self._moments)

    def is_out_of_range(self, trial: Trial) -> bool:
        """Whether most of its features lie far from the session's means, as they do behind another amplifier."""
        batch, normaliser = self.model.batch([trial], labelled=False), self.model.network.normaliser
        return bool(normaliser and normaliser(batch.signal, batch.sessions).mean(1).abs().median() > FAR_SDS)
