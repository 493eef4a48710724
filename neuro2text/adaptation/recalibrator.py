"""One session's input layer, learned a trial at a time while the rest of the model stays as it is."""

from collections import deque
from dataclasses import replace

import numpy as np
import torch

from neuro2text.adaptation.config import AdaptConfig
from neuro2text.adaptation.scaler import Scaler
from neuro2text.corpus.trial import Trial
from neuro2text.decoding.decoder import Decoder
from neuro2text.decoding.result import Result
from neuro2text.errors import InputError
from neuro2text.models.batch import ctc_frames
from neuro2text.models.model import Model
from neuro2text.training.augment import Augmenter

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)  # of the learned change, among which fresh trials choose


class Recalibrator(Scaler):
    """Learns the input layer as well as the statistics.

    A few trials teach noise as well as drift, so the model takes only the share of the learned change that best fitted
    each trial before it was learned from. On a steady day that share stays near zero.
    """

    def __init__(self, model: Model, session: str, config: AdaptConfig | None = None) -> None:
        if model.spec.model.head.kind == "attention":
            raise InputError("recalibration needs a CTC model, and this one has an attention decoder")
        super().__init__(model, session)
        self.config = config or AdaptConfig()
        self.learned = 0  # trials
        self._parameters = self.model.network.input_parameters()
        self._start = [parameter.detach().clone() for parameter in self._parameters]
        self._trained = [parameter.detach().clone() for parameter in self._parameters]
        self._fresh_losses = np.zeros(len(SHARES))
        self._optimiser = torch.optim.Adam(self._parameters, self.config.lr)
        self._memory: deque[Trial] = deque(maxlen=self.config.memory)
        self._generator = np.random.default_rng(self.config.seed)

    def learn(self, trial: Trial) -> None:
        """From the trial's own labels."""
        self.measure(trial)
        self._train(trial)

    def decode_and_learn(self, trial: Trial, decoder: Decoder) -> str:
        """The text, as decoded before learning from it. The trial's labels are never read."""
        result = decoder.decode(self.model.log_probs(trial.features, self.session), self.model.tokens)
        self.learn_from_result(trial, result, decoder)
        return result.text

    def learn_from_result(self, trial: Trial, result: Result, decoder: Decoder) -> None:
        """From what `self.model` and the decoder made of the trial, if they were sure enough."""
        self.measure(trial)
        if result.text and result.confidence >= self.config.confidence:
            phonemes = decoder.lm.pronouncer.phonemes(result.text) if decoder.lm else None
            self._train(replace(trial, text=result.text, phonemes=phonemes))

    def _train(self, trial: Trial) -> None:
        trial, network = replace(trial, session=self.session), self.model.network
        alone = self.model.batch([trial])
        if ctc_frames(alone.targets) > network.output_lengths(alone.lengths):
            return  # its labels outgrow its frames
        self._memory.append(trial)
        self.learned += 1
        for index, share in enumerate(SHARES):
            self._take(share)
            with torch.no_grad():
                self._fresh_losses[index] += network.loss(alone).item()
        self._steps(trial)
        self._trained = [parameter.detach().clone() for parameter in self._parameters]
        self._take(self.share)

    @property
    def share(self) -> float:
        return SHARES[int(self._fresh_losses.argmin())]

    @torch.no_grad()
    def _take(self, share: float) -> None:
        for parameter, start, trained in zip(self._parameters, self._start, self._trained, strict=True):
            torch.lerp(start, trained, share, out=parameter)

    def _steps(self, newest: Trial) -> None:
        self._take(1.0)
        network, gpus = self.model.network, [self.model.device] if self.model.device.type == "cuda" else []
        # Seeded apart from the caller's generator. cuDNN cannot differentiate a recurrent layer outside training mode.
        with torch.random.fork_rng(gpus), torch.backends.cudnn.flags(enabled=False):
            torch.manual_seed(int(self._generator.integers(1 << 62)))
            for _ in range(self.config.steps):
                earlier = self._generator.integers(len(self._memory), size=self.config.batch_size - 1)
                batch = self.model.batch([newest, *(self._memory[index] for index in earlier)])
                self._optimiser.zero_grad()
                network.loss(batch, Augmenter(self.config.augment)).backward(inputs=self._parameters)
                torch.nn.utils.clip_grad_norm_(self._parameters, 1.0)
                self._optimiser.step()
