"""`neuro2text live`."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from neuro2text.cli import Commands
from neuro2text.cli.decode import add_calibration_option, add_decoder_options, decoder_settings
from neuro2text.errors import InputError, naming
from neuro2text.voice.options import DEFAULT_VOCODER, GRIFFIN_LIM

if TYPE_CHECKING:
    from neuro2text.live.pipeline import Pipeline
    from neuro2text.live.run import Audience
    from neuro2text.live.sources import Item
    from neuro2text.models.model import Model, Trials

DEFAULT_SILENCE = 2.0
HIFIGAN_BLOCK = 64  # mel frames; with fewer, a CPU core spends too long on their context to keep up
PAGE_SECONDS = 20  # that a replay waits for the page to be opened
NEEDS = {
    **dict.fromkeys(["split", "trials", "speed", "rate"], "input"),
    **dict.fromkeys(["settings", "set", "hotwords", "rescorer", "recalibrate"], "lm"),
    **{
        "markers": "lsl",
        "wait": "lsl",
        "end_marker": "markers",
        "speak": "web",
        "block": "speak",
        "model_out": "recalibrate",
    },
}
logger = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    live = commands.add_parser("live", help="decode a Lab Streaming Layer stream, or replay a corpus or recording")
    source = live.add_mutually_exclusive_group(required=True)
    source.add_argument("input", nargs="?", type=Path, metavar="INPUT", help="a corpus or recording to replay")
    source.add_argument("--lsl", metavar="NAME", help="the stream to read")
    live.add_argument("--model", type=Path, required=True)
    live.add_argument("--session", help="whose statistics and input layer to use (default: each trial's own)")
    live.add_argument("--zscore", type=float, metavar="SECONDS", help="z-score features over about so long, first")
    add_calibration_option(live)
    add_decoder_options(live)

    group = live.add_argument_group("replay")
    group.add_argument("--split", choices=("train", "val", "test"))
    group.add_argument("--trials", type=int, metavar="N", help="only the first N")
    group.add_argument("--speed", type=float, help="times real time (default: 1); inf does not wait")
    group.add_argument("--rate", type=float, metavar="HZ", help="of a recording that states none")

    group = live.add_argument_group("Lab Streaming Layer")
    group.add_argument("--wait", type=float, metavar="SECONDS", help="for a stream to appear (default: 10)")
    group.add_argument("--markers", metavar="NAME", help="a stream whose markers end sentences")
    group.add_argument("--end-marker", metavar="VALUE", help="the only marker that does (default: any)")

    group = live.add_argument_group("sentences", "Either of the first two replaces a corpus's own trial ends.")
    default = f"default: {DEFAULT_SILENCE:g}, where nothing else ends sentences"
    group.add_argument("--silence", type=float, metavar="SECONDS", help=f"without a phoneme, that end one ({default})")
    group.add_argument("--detector", type=Path, help="a speech-state detector that ends them")
    group.add_argument("--recalibrate", action="store_true", default=None, help="learn from the output between them")
    group.add_argument("--model-out", type=Path, metavar="DIR", help="save the recalibrated model at the end")

    group = live.add_argument_group("output")
    group.add_argument("--web", nargs="?", type=int, const=0, metavar="PORT", help="serve a page on this computer")
    group.add_argument(
        "--speak",
        nargs="?",
        const=DEFAULT_VOCODER,
        metavar="VOCODER",
        help=f"play the model's voice on the page: griffin-lim, or a HiFi-GAN; alone, {DEFAULT_VOCODER}",
    )
    group.add_argument("--block", type=int, metavar="FRAMES", help="of mel, that the vocoder takes at a time")
    group.add_argument("--log", type=Path, metavar="F.jsonl", help="add each sentence to it; otherwise none is saved")
    live.set_defaults(run=_live)


def _live(options: Namespace) -> None:
    _check(options)
    from neuro2text.corpus.store import Corpus
    from neuro2text.decoding.signals import read_trials
    from neuro2text.live.log import SentenceLog
    from neuro2text.live.run import Audience, run
    from neuro2text.live.tally import Tally
    from neuro2text.live.terminal import Terminal
    from neuro2text.models.model import Model
    from neuro2text.models.stream import ModelStream

    model = Model.load(options.model)
    with naming(options.model):
        ModelStream(model, mel=bool(options.speak))  # refused before anything slow is loaded
    trials = read_trials(options.input, model, options.split, options.rate) if options.input else []
    has_trial_ends = isinstance(trials, Corpus) or len(trials) > 1
    audience, tally = Audience(), Tally()
    pipeline = _pipeline(options, model, audience, has_trial_ends)
    source = _replay(options, trials, has_trial_ends) if options.input else _lsl(options, pipeline)
    audience.outputs += [Terminal(), tally, *([SentenceLog(options.log)] if options.log else [])]
    with nullcontext() if options.web is None else _page(options, pipeline, audience):
        run(source, pipeline, audience)
    logger.info("%s", tally.summary())
    if options.model_out:
        from neuro2text.adaptation.days import save_adapted

        save_adapted(pipeline.model, options.model, options.model_out)


def _check(options: Namespace) -> None:
    given = {name for name, value in vars(options).items() if value not in (None, [], "")}
    for name, needed in NEEDS.items():
        if name in given and needed not in given:
            other = "an INPUT to replay" if needed == "input" else f"--{needed}"
            raise InputError(f"--{name.replace('_', '-')} needs {other}")
    for name in ("trials", "speed", "rate", "wait", "block"):
        if name in given and not getattr(options, name) > 0:
            raise InputError(f"--{name} must be above 0")
    if options.recalibrate and options.lsl and not options.session:
        raise InputError("--recalibrate needs --session, to name today's session")
    if options.recalibrate and options.no_calibration:
        raise InputError("--recalibrate also scales the session; drop it, or --no-calibration")
    if options.model_out:
        from neuro2text.io.output import check_replaceable
        from neuro2text.models.model import FORMAT

        check_replaceable(options.model_out, FORMAT)


def _pipeline(options: Namespace, model: "Model", audience: "Audience", has_trial_ends: bool) -> "Pipeline":
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.live.pipeline import Pipeline
    from neuro2text.voice.vocoders import BLOCK_FRAMES, load_vocoder

    vocoder, detector = load_vocoder(options.speak, model.mel_definition) if options.speak else None, None
    if options.detector:
        from neuro2text.eeg.detector import SpeechDetector

        detector = SpeechDetector.load(options.detector)
    decoder = Decoder.load(options.lm, decoder_settings(options), options.rescorer) if options.lm else None
    if decoder and decoder.settings.tuned_on not in (None, "posteriors"):
        raise InputError(
            f"{options.settings}: these were tuned on {decoder.settings.tuned_on}, not on a model's output"
        )
    has_ends = options.markers or detector or has_trial_ends
    pipeline = Pipeline(
        model,
        decoder,
        audience.show,
        session=options.session,
        zscore=options.zscore,
        silence=DEFAULT_SILENCE if options.silence is None and not has_ends else options.silence,
        detector=detector,
        vocoder=vocoder,
        block_frames=options.block or (BLOCK_FRAMES if options.speak == GRIFFIN_LIM else HIFIGAN_BLOCK),
        calibrate=not options.no_calibration,
        recalibrate=bool(options.recalibrate),
    )
    sound = f" ({1000 * seconds:.0f} ms for sound)" if (seconds := pipeline.sound_lookahead_seconds) else ""
    lookahead, step = 1000 * pipeline.lookahead_seconds, 1000 * model.frame_seconds
    logger.info("Steps of %.0f ms, with a look-ahead of %.0f ms%s.", step, lookahead, sound)
    return pipeline


def _replay(options: Namespace, trials: "Trials", has_trial_ends: bool) -> "Iterable[Item]":
    from neuro2text.live.sources import replay

    named = (replace(trial, session=options.session or trial.session) for trial in islice(trials, options.trials))
    return replay(named, options.speed or 1, has_trial_ends and options.silence is None and not options.detector)


@contextmanager
def _page(options: Namespace, pipeline: "Pipeline", audience: "Audience") -> Iterator[None]:
    from neuro2text.live.page import Page

    with closing(Page(options.web, pipeline, audience.pause)) as page:
        audience.outputs.insert(0, page)
        print(f"Open {page.url} and keep the address to yourself.", file=sys.stderr, flush=True)
        if options.input:
            logger.info("The replay starts when the page opens, or in %d s.", PAGE_SECONDS)
            page.opened.wait(PAGE_SECONDS)
        yield


def _lsl(options: Namespace, pipeline: "Pipeline") -> "Iterable[Item]":
    from neuro2text.live.lsl import LslSource

    markers = options.markers, options.end_marker
    source = LslSource(options.lsl, pipeline.channels, pipeline.rate, *markers, wait=options.wait or 10)
    logger.info("Listening to %r. Ctrl-C ends.", options.lsl)
    return source
