"""New days replayed in time order, to compare doing nothing with both kinds of recalibration."""

from typing import Any

import numpy as np

from neuro2text.adaptation.config import AdaptConfig
from neuro2text.adaptation.recalibrator import Recalibrator
from neuro2text.corpus.store import Corpus
from neuro2text.decoding.decoder import Decoder
from neuro2text.errors import InputError
from neuro2text.io.progress import progress
from neuro2text.models.model import Model
from neuro2text.text.error_rates import word_errors

FORMAT, VERSION = "replay", 1
METHODS = ("none", "labelled", "self")


def replay(model: Model, corpus: Corpus, decoder: Decoder, labelled: int, config: AdaptConfig) -> list[dict[str, Any]]:
    """One row for each scored trial, with every method's text. Each method carries its own model from day to day.

    The first `labelled` trials of a day calibrate the labelled method, so no method is scored on them.
    """
    for session in corpus.sessions:
        if (count := corpus.column("session").count(session)) <= labelled:
            raise InputError(f"{corpus.path}: session {session} has {count} trials, so none would be left to score")
    rows, taught, self_taught = [], model, model
    for session in corpus.sessions:
        teacher, learner = Recalibrator(taught, session, config), Recalibrator(self_taught, session, config)
        taught, self_taught = teacher.model, learner.model
        unchanged = model.with_session(session)
        for index, trial in enumerate(progress(corpus.select(sessions=[session]), session, unit="trial")):
            row = {"id": trial.id, "session": session, "split": trial.split, "sentence": trial.text}
            row["self"] = learner.decode_and_learn(trial, decoder)
            if index < labelled:
                teacher.learn(trial)
                continue
            for method, fixed in (("none", unchanged), ("labelled", taught)):
                row[method] = decoder.decode(fixed.log_probs(trial.features, session), model.tokens).text
            rows.append(row)
    return rows


def replay_scores(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """WER by day and overall, and each recalibration's paired change from doing nothing."""
    errors = {
        method: word_errors([row["sentence"] for row in rows], [row[method] for row in rows]) for method in METHODS
    }
    sessions = np.array([row["session"] for row in rows])
    changes = {method: errors[method] - errors["none"] for method in METHODS[1:]}
    return {
        "trials": len(rows),
        "wer": {method: found.rate for method, found in errors.items()},
        "change": {method: {"wer": found.rate, "interval": found.interval()} for method, found in changes.items()},
        "sessions": {
            session: {method: found[sessions == session].rate for method, found in errors.items()}
            for session in dict.fromkeys(sessions.tolist())
        },
    }


def format_scores(scores: dict[str, Any]) -> str:
    table = {**scores["sessions"], "all": scores["wer"]}
    title = "WER, %" + ", simulated" * scores["simulated"]
    width = max(map(len, [title, *table]))
    lines = [f"{title:{width}}" + "".join(f"{method:>10}" for method in METHODS)]
    lines += [f"{name:{width}}" + "".join(f"{row[method]:10.1f}" for method in METHODS) for name, row in table.items()]
    for method, change in scores["change"].items():
        low, high = change["interval"]
        lines.append(f"{method} minus none: {change['wer']:+.1f} points (95% interval {low:+.1f} to {high:+.1f})")
    return "\n".join(lines)
