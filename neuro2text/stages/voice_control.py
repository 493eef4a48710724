"""The control for prosody: the same network, trained to speak from nothing but the decoded phonemes and their times."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import Corpus, write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.io.drafts import scratch_folder
from neuro2text.models.config import HeadConfig, InputConfig, ModelConfig, PatchConfig, RegressionConfig
from neuro2text.models.model import Model
from neuro2text.stages.voice_steps import say
from neuro2text.training.config import NO_AUGMENTATION, TrainConfig
from neuro2text.voice.vocoders import load_vocoder


def train_control(folder: Path, trials: Corpus, config: TrainConfig, out: Path) -> None:
    from neuro2text.training.train import train

    model = Model.load(folder, config.model.encoder.path)
    regression = RegressionConfig(decoder=model.regression_head.config.decoder, mel=model.mel_definition)
    network = ModelConfig(
        normalise=False,
        input=InputConfig(kind="none"),
        patch=PatchConfig(size=1, stride=1),
        encoder=model.spec.model.encoder,
        head=HeadConfig(kind="none"),
        regression=regression,
    )
    info = CorpusInfo(channels=model.spec.tokens, simulated=model.spec.simulated)
    with scratch_folder() as scratch:
        corpus = write_corpus(_as_phonemes(model, trials), scratch, info)
        train(corpus, out, config.model_copy(update={"model": network, "augment": NO_AUGMENTATION}))


def speak_control(folder: Path, control: Path, plugin: str | None, scored: Corpus, vocoder: str, out: Path) -> None:
    speaker = Model.load(control, plugin)
    mels = speaker.trial_frames(_as_phonemes(Model.load(folder, plugin), scored))
    say(load_vocoder(vocoder, speaker.mel_definition), scored.column("id"), mels, "the decoded phonemes alone", out)


def _as_phonemes(model: Model, trials: Corpus) -> list[Trial]:
    """Each frame of the best CTC path, as a one-hot row."""
    rows = np.eye(len(model.tokens), dtype=np.float32)
    return [
        replace(trial, features=rows[log_probs.argmax(1)], rate=1 / model.frame_seconds)
        for trial, log_probs in zip(trials, model.trial_log_probs(trials), strict=True)
    ]
