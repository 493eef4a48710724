"""`neuro2text eeg`: the analyses on any corpus, and the speech detector."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from neuro2text.cli import Commands
from neuro2text.errors import InputError

if TYPE_CHECKING:
    from neuro2text.corpus.store import Corpus

FORMAT, VERSION = "EEG analysis", 1
# Each command's module in `neuro2text.eeg`, which has `analyse` and `sections`; its settings; and its help.
ANALYSES = {
    "words": ("words", "WordsConfig", "classify a closed set of words or phonemes, and phonological categories"),
    "speech": ("speech", "SpeechConfig", "compare five methods at telling speech from idling"),
    "speaker": ("speaker", "SpeakerConfig", "identify the person, from all channels and from each"),
    "contrasts": ("contrasts", "ContrastsConfig", "test how phase locking and the envelope differ between conditions"),
    "transduce": ("transduction", "TransductionConfig", "decode text and audio through the CTC and mel branches"),
    "envelope": ("envelope", "EnvelopeConfig", "reconstruct the envelope of a stimulus that was heard repeatedly"),
}


def register(commands: Commands) -> None:
    group = commands.add_parser("eeg", help="analyse EEG, with chance, a p-value and a noise control beside each score")
    actions = group.add_subparsers(required=True, metavar="ACTION", dest="action")
    for name, (_, _, description) in ANALYSES.items():
        _add_corpus_command(actions, name, description, "DIR").set_defaults(run=_analyse)
    train = _add_corpus_command(actions, "train-detector", "train a detector of speech intervals", "DETECTOR")
    train.set_defaults(run=_train_detector)
    detect = actions.add_parser("detect", help="mark the speech intervals in a continuous recording")
    detect.add_argument("recording", type=Path, metavar="RECORDING")
    detect.add_argument("--detector", type=Path, required=True)
    detect.add_argument("--rate", type=float, metavar="HZ", help="for a file that does not state its rate")
    detect.add_argument("--out", type=Path, required=True, metavar="F.csv", help="start and end, in seconds")
    detect.set_defaults(run=_detect)


def _add_corpus_command(actions: Commands, name: str, description: str, out: str) -> argparse.ArgumentParser:
    parser = actions.add_parser(name, help=description, description=description)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--out", type=Path, required=True, metavar=out)
    parser.add_argument("--subject", nargs="+", action="extend", metavar="S", help="use only these people")
    parser.add_argument("--config", type=Path, metavar="F", help="YAML settings")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    return parser


def _open_corpus(options: argparse.Namespace) -> "Corpus":
    from neuro2text.corpus.store import Corpus

    corpus = Corpus.open(options.corpus)
    subjects = corpus.column("subject")
    wanted = set(options.subject or subjects)
    if unknown := sorted(wanted - set(subjects)):
        names = ", ".join(filter(None, dict.fromkeys(subjects))) or "not named"
        raise InputError(f"{options.corpus}: there is no subject {unknown[0]!r}; its subjects are {names}")
    return corpus.take(trial for trial, subject in enumerate(subjects) if subject in wanted)


def _analyse(options: argparse.Namespace) -> None:
    from neuro2text.io.config import load_config
    from neuro2text.io.output import check_replaceable, output_folder, write_json
    from neuro2text.report.page import write_page
    from neuro2text.report.provenance import provenance, provenance_section
    from neuro2text.stages.recipe import REPORT, RESULTS, SIMULATED

    check_replaceable(options.out, FORMAT)
    corpus, (module, settings, _) = _open_corpus(options), ANALYSES[options.action]
    analysis = import_module(f"neuro2text.eeg.{module}")
    config = load_config(getattr(analysis, settings), options.config, options.set)
    from neuro2text.eeg.tables import as_text

    with output_folder(options.out, FORMAT, VERSION) as draft:
        results = {"analysis": options.action, "simulated": corpus.info.simulated}
        results |= analysis.analyse(corpus, config, draft) | provenance(config.model_dump(mode="json"), options.typed)
        write_json(draft / RESULTS, results)
        sections, notices = analysis.sections(results, draft), [SIMULATED] * corpus.info.simulated
        title = f"EEG: {sections[0].title.lower()}"
        write_page(draft / REPORT, title, corpus.path.name, notices, [*sections, provenance_section(results)])
    print(*notices, as_text(block for section in sections for block in section.blocks), sep="\n")
    print(f"\nSee {options.out / REPORT}")


def _train_detector(options: argparse.Namespace) -> None:
    from neuro2text.eeg import detector
    from neuro2text.eeg.config import DetectorConfig
    from neuro2text.eeg.tables import as_text, score_table
    from neuro2text.io.config import load_config
    from neuro2text.io.output import check_replaceable

    check_replaceable(options.out, detector.FORMAT)
    trained = detector.train_detector(_open_corpus(options), load_config(DetectorConfig, options.config, options.set))
    trained.save(options.out)
    print(as_text([score_table([trained.spec.score], "Balanced accuracy on held-out windows, in percent.")]))


def _detect(options: argparse.Namespace) -> None:
    from neuro2text.corpus.recordings import open_recording
    from neuro2text.eeg.detector import SpeechDetector
    from neuro2text.io.output import check_outputs, output_file

    detector = SpeechDetector.load(options.detector)
    check_outputs([options.out], [options.recording, *options.detector.iterdir()])
    intervals = list(detector.mark(recording := open_recording(options.recording, options.rate)))
    with output_file(options.out) as draft:
        draft.write_text("start,end\n" + "".join(f"{start:.3f},{end:.3f}\n" for start, end in intervals))
    spoken = sum(end - start for start, end in intervals)
    print(f"{len(intervals)} intervals of speech, {spoken:.1f} of {recording.seconds:.1f} s, in {options.out}")
