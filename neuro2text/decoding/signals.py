"""Neural signals through a model, as decoder input."""

import tempfile
from pathlib import Path

import numpy as np

from neuro2text.corpus.store import Corpus
from neuro2text.corpus.trial import Trial
from neuro2text.decoding.utterances import Utterance, Utterances
from neuro2text.errors import InputError, naming, reading
from neuro2text.lm.store import LanguageModel
from neuro2text.models.model import Model, Trials


def read_signals(path: Path, model: Model, split: str | None, lm: Path | None = None) -> Utterances:
    """A corpus, or one recording: a (frames, channels) .npy, or an .npz with `features`."""
    if path.is_dir():
        corpus = Corpus.open(path).select(split=split)
        if not len(corpus):
            raise InputError(f"{path}: it has no {split} trials")
        return encode(corpus, model, str(path), lm)
    if path.suffix.lower() not in (".npy", ".npz"):
        raise InputError(f"{path}: --model reads a corpus, or a recording as .npy or .npz")
    if split is not None:
        raise InputError(f"{path}: a single recording has no splits")
    with reading(path, "a recording"):
        loaded = np.load(path)
        arrays = {"features": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        if "features" not in arrays:
            raise ValueError("it has no features array")
        trial = Trial(
            id=path.stem,
            features=arrays["features"].astype(np.float32),
            rate=float(arrays.get("rate", model.spec.rate)),
            text=str(arrays["sentence"].astype(str).item()) if "sentence" in arrays else None,
            session=str(arrays["session"].astype(str).item()) if "session" in arrays else "",
        )
    utterances = encode([trial], model, str(path), lm)
    del utterances.items[0].labels["split"]  # a lone recording belongs to none
    return utterances


def encode(trials: Trials, model: Model, source: str, lm: Path | None = None) -> Utterances:
    """Posteriors from a phoneme model, and its own text from a character or word model."""
    columns = [
        trials.column(name) if isinstance(trials, Corpus) else [getattr(trial, name) for trial in trials]
        for name in ("id", "text", "phonemes", "session", "split")
    ]
    gives_text = model.units != "phonemes"
    with naming(source):
        outputs = _own_text(trials, model, lm) if gives_text else model.trial_log_probs(trials)
    items = []
    for output, name, text, phonemes, session, split in zip(outputs, *columns, strict=True):
        labels = {"session": session, "split": split, "new_session": session not in model.sessions}
        items.append(
            Utterance(
                id=name,
                log_probs=None if isinstance(output, str) else output,
                texts=[output] if isinstance(output, str) else (),
                sentence=text,
                reference_phonemes=tuple(phonemes) if phonemes else None,
                labels={key: value for key, value in labels.items() if value},
            )
        )
    return Utterances(
        source, "candidates" if gives_text else "posteriors", items, tuple(model.tokens), model.frame_seconds
    )


def _own_text(trials: Trials, model: Model, lm: Path | None) -> list[str]:
    if lm is None or not model.takes_character_lm:
        return model.transcribe(trials)
    from neuro2text.ngram.arpa import write_arpa

    stored = LanguageModel.load(lm)
    if stored.kenlm:
        return model.transcribe(trials, stored.kenlm.path)
    with tempfile.TemporaryDirectory() as folder:
        write_arpa(stored.words, stored.ngram, Path(folder, "lm.arpa"))
        return model.transcribe(trials, Path(folder, "lm.arpa"))
