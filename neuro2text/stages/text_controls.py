"""The controls stage: scores without the signal, the error budget, and which channels matter."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuro2text.corpus.store import Corpus, spread_evenly
from neuro2text.corpus.trial import Trial
from neuro2text.io.output import write_json
from neuro2text.io.progress import progress
from neuro2text.io.tables import write_jsonl
from neuro2text.report.plots import figure
from neuro2text.scoring.controls import as_noise, channel_sets, likeliest_sentences, partners, without_channels
from neuro2text.text.error_rates import Errors, count_errors, word_errors
from neuro2text.text.normalise import Rule, normalise

if TYPE_CHECKING:
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.models.model import Model

CONTROLS, CONTROL_TEXTS, ABLATION_PLOT = "controls/scores.json", "controls/texts.jsonl", "controls/ablation.png"


def write_controls(
    scored: Corpus,
    posteriors: Path,
    model_folder: Path,
    plugin: str | None,
    lm: Path,
    settings: Path,
    rule: Rule,
    most_trials: int,
    out: Path,
) -> None:
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.decoding.inputs import read_input
    from neuro2text.decoding.transcribe import decode_all
    from neuro2text.models.model import Model
    from neuro2text.scoring.error_budget import error_budget

    model, decoder = Model.load(model_folder, trust_encoder=plugin), Decoder.load(lm, settings)
    if (weights := decoder.settings.rescoring.weights) and weights.rescorer:
        decoder = Decoder(decoder.lm, decoder.rescoring_search)  # the wider search that gave the run's n-gram score
    utterances = read_input(posteriors)
    results = decode_all(utterances, decoder)
    chosen = spread_evenly(len(scored), most_trials)
    trials = list(scored.take(chosen))
    texts = _control_texts(trials, [results[index].text for index in chosen], model, decoder)
    rows = [
        {"id": trial.id, "sentence": trial.text, **{name: found[place] for name, found in texts.items()}}
        for place, trial in enumerate(trials)
    ]
    sentences = [trial.text or "" for trial in trials]
    controls = {name: rate_with_interval("wer", word_errors(sentences, found, rule)) for name, found in texts.items()}
    assert decoder.lm
    truths = [trial.phonemes or decoder.lm.pronouncer.phonemes(trial.text or "") for trial in trials]
    ablation = _ablate(trials, truths, model, channel_sets(scored.info))
    write_jsonl(out / CONTROL_TEXTS, rows)
    _plot_ablation(ablation, out / ABLATION_PLOT)
    budget = error_budget(utterances, results, decoder.weights)
    write_json(
        out / CONTROLS, {"controls": {"trials": len(trials), **controls}, "error_budget": budget, "ablation": ablation}
    )


def rate_with_interval(name: str, errors: Errors) -> dict[str, Any]:
    return {name: round(errors.rate, 3), "interval": [round(end, 3) for end in errors.interval()]}


def _control_texts(trials: list[Trial], decoded: list[str], model: "Model", decoder: "Decoder") -> dict[str, list[str]]:
    assert decoder.lm
    lengths = [len(normalise(trial.text or "", decoder.lm.rule).split()) for trial in trials]
    guesses = likeliest_sentences(decoder.lm, max(lengths))
    noise = decoder.decode_batch(model.trial_log_probs(as_noise(trials)), model.tokens)
    return {
        "signal": decoded,
        "noise_input": [result.text for result in noise],
        "shuffled_trials": [decoded[other] for other in partners([trial.session for trial in trials])],
        "lm_alone": [guesses[length] for length in lengths],
    }


def _ablate(
    trials: list[Trial], truths: Sequence[Sequence[str]], model: "Model", sets: dict[str, list[int]]
) -> dict[str, dict[str, Any]]:
    whole = count_errors(truths, model.trial_tokens(trials))
    return {
        name: {"channels": len(channels)}
        | rate_with_interval(
            "per_change", count_errors(truths, model.trial_tokens(without_channels(trials, channels))) - whole
        )
        for name, channels in progress(sets.items(), "ablating")
    }


def _plot_ablation(ablation: dict[str, dict[str, Any]], path: Path) -> None:
    with figure(path, height=0.9 + 0.28 * len(ablation)) as drawing:
        axes = drawing.subplots()
        names = [
            f"{name} ({row['channels']} channels)" if row["channels"] > 1 else name for name, row in ablation.items()
        ]
        axes.barh(range(len(names)), [row["per_change"] for row in ablation.values()], 0.65, tick_label=names)
        lows, highs = np.transpose([row["interval"] for row in ablation.values()])
        axes.hlines(range(len(names)), lows, highs, "black")
        axes.invert_yaxis()
        axes.set_xlabel("rise in phoneme error rate without these channels, points")
