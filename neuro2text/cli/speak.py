"""`neuro2text speak`."""

import logging
from argparse import Namespace
from pathlib import Path

from neuro2text.cli import Commands
from neuro2text.cli.decode import add_calibration_option
from neuro2text.errors import InputError, naming
from neuro2text.io.output import check_replaceable
from neuro2text.voice.options import DEFAULT_TTS_VOICE, DEFAULT_VOCODER, GRIFFIN_LIM

logger = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    parser = commands.add_parser("speak", help="turn signals into WAV files, or read decoded text aloud")
    parser.add_argument(
        "input",
        type=Path,
        metavar="INPUT",
        help="a corpus, table of trials or recording; with --from-text, the output of `decode`",
    )
    path = parser.add_mutually_exclusive_group(required=True)
    path.add_argument("--model", type=Path, help="one that was trained with --voice")
    path.add_argument(
        "--from-text",
        nargs="?",
        const=DEFAULT_TTS_VOICE,
        metavar="PIPER_VOICE",
        help=f"a different path, which keeps nothing of the signal but its words; alone, {DEFAULT_TTS_VOICE}",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--split", choices=("train", "val", "test"), help="a corpus's split (default: every trial)")
    parser.add_argument("--rate", type=float, metavar="HZ", help="of a recording that does not state it")
    parser.add_argument(
        "--vocoder",
        metavar="NAME",
        help=f"a SpeechBrain HiFi-GAN's name or folder, or {GRIFFIN_LIM}, which needs no download "
        f"(default: {DEFAULT_VOCODER})",
    )
    add_calibration_option(parser)
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> None:
    from neuro2text.voice.folder import FORMAT

    check_replaceable(options.out, FORMAT)
    if not options.input.exists():
        raise InputError(f"{options.input}: no such file or folder")
    count, made_from = _from_text(options) if options.from_text else _from_signals(options)
    logger.info("Wrote %d WAV file%s to %s, made from %s", count, "s" * (count != 1), options.out, made_from)


def _from_signals(options: Namespace) -> tuple[int, str]:
    from neuro2text.decoding.signals import read_trials
    from neuro2text.models.calibration import calibrated
    from neuro2text.models.model import Model, column
    from neuro2text.voice.folder import write_speech
    from neuro2text.voice.vocoders import load_vocoder

    model = Model.load(options.model)
    with naming(options.model):
        definition = model.mel_definition
    vocoder = load_vocoder(options.vocoder or DEFAULT_VOCODER, definition)
    trials = read_trials(options.input, model, options.split, options.rate)
    ids = column(trials, "id")
    with naming(options.input):
        mels = model.trial_frames(trials) if options.no_calibration else calibrated(model, trials, Model.trial_frames)
    made_from = f"the signal, through the mel branch and {vocoder.name}"
    write_speech(options.out, ids, map(vocoder, mels), definition.sample_rate, made_from)
    return len(ids), made_from


def _from_text(options: Namespace) -> tuple[int, str]:
    from neuro2text.io.tables import read_rows
    from neuro2text.voice.folder import write_speech
    from neuro2text.voice.tts import Tts

    if options.vocoder or options.split or options.rate or options.no_calibration:
        raise InputError("--vocoder, --split, --rate and --no-calibration do not apply to --from-text")
    rows = read_rows(options.input, ["text"]) if options.input.is_file() else []
    if not rows or not all(isinstance(row.get("text"), str) for row in rows):
        raise InputError(f"{options.input}: --from-text reads what `neuro2text decode` writes, with a text in each row")
    tts, made_from = (
        Tts(options.from_text),
        f"decoded text, read aloud by Piper's {options.from_text}, not from the signal",
    )
    ids = [str(row.get("id", number)) for number, row in enumerate(rows)]
    write_speech(options.out, ids, tts.say_all([row["text"] for row in rows]), tts.rate, made_from)
    return len(ids), made_from
