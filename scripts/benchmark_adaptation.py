"""Replays new simulated days, steady and drifting, after a demo run: benchmark_adaptation.py RUN [KEY=VALUE ...]."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from neuro2text import Corpus, Decoder, Model
from neuro2text.adaptation.config import AdaptConfig
from neuro2text.adaptation.replay import METHODS, format_scores, replay, replay_scores
from neuro2text.corpus.simulator.layouts import simulate_corpus
from neuro2text.corpus.simulator.sessions import SENTENCES
from neuro2text.io.config import load_config
from neuro2text.lm.build import build_lm
from neuro2text.stages.config import RecipeConfig

DAYS, TRIALS_A_DAY, LABELLED = 5, 70, 10
DRIFTS = (0, 0.05, 0.15)

run, adapting = Path(sys.argv[1]), load_config(AdaptConfig, None, sys.argv[2:])
recipe = load_config(RecipeConfig, run / "config.yaml")
model = Model.load(run / "models" / f"seed{recipe.train.seed}")
unspoken = sorted(set(SENTENCES.read_text().splitlines()) - set(Corpus.open(run / "corpus").column("text")))
sentences = np.random.default_rng(recipe.simulator.seed).choice(unspoken, DAYS * TRIALS_A_DAY, replace=False).tolist()
with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    (scratch / "text.txt").write_text("\n".join(sentences))
    build_lm([SENTENCES], scratch / "lm", recipe.lm.build, exclude=sentences)
    decoder = Decoder.load(scratch / "lm", run / "settings.yaml")
    days = {"train": 0, "val": 0, "test": 0, "new_sessions": DAYS, "new_session_trials": TRIALS_A_DAY}
    for drift in DRIFTS:
        config = recipe.simulator.model_copy(update=days | {"text": scratch / "text.txt", "new_session_drift": drift})
        scores = replay_scores(replay(model, simulate_corpus(config, scratch / "days"), decoder, LABELLED, adapting))
        print(f"\ndrift {drift} a day\n{format_scores(scores | {'simulated': True})}")
        wer = scores["wer"]
        if drift == 0:
            steady = wer["none"]
        for method in METHODS[1:] if drift else ():
            share = (wer["none"] - wer[method]) / (wer["none"] - steady)
            print(f"{method} removes {share:.0%} of the WER that drift added")
