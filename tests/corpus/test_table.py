from itertools import groupby
from pathlib import Path

import mne
import numpy as np
import pytest
import soundfile

from neuro2text.cli import main
from neuro2text.corpus.cuts import Cut
from neuro2text.corpus.splits import with_splits
from neuro2text.corpus.store import Corpus

SIGNAL = np.random.default_rng(0).normal(0, 20, (2000, 3)).astype(np.float32)


def prepare(source, *options):
    out = source.parent / "corpus"
    assert main(["prepare", "table", str(source), "--out", str(out), *options]) == 0
    return Corpus.open(out)


def test_a_table_cuts_signal_and_sound(tmp_path):
    (tmp_path / "day 1").mkdir()
    np.save(tmp_path / "day 1/run.npy", SIGNAL)
    sound = np.linspace(-1, 1, 16_000, dtype=np.float32)
    soundfile.write(tmp_path / "whole.wav", sound, 2000, "FLOAT")
    soundfile.write(tmp_path / "own.wav", sound[:2100], 2000, "FLOAT")
    (tmp_path / "trials.csv").write_text(
        "Study 3\nFile;Text;Start (s);End (s);Rate;Session;Split;Audio\n"
        "day 1\\run.npy;Yes;0,5;1,5;250 Hz;a;Train;whole.wav\nday 1/run.npy;NA;0:04;5;250;b;Validation;own.wav\n"
    )
    first, second = prepare(tmp_path / "trials.csv")
    assert [(trial.id, trial.text, trial.start, trial.session, trial.split) for trial in (first, second)] == [
        ("run_0000", "Yes", 0.5, "a", "train"),
        ("run_0001", "NA", 4, "b", "val"),
    ]
    np.testing.assert_array_equal(first.features, SIGNAL[125:375])
    np.testing.assert_array_equal(first.audio, sound[1000:3000])
    np.testing.assert_array_equal(second.audio, sound[:2100])


def test_events_become_trials(tmp_path):
    raw = mne.io.RawArray(SIGNAL.T / 1e6, mne.create_info(["C3", "C4", "Cz"], 250, "eeg"), verbose="ERROR")
    raw.set_annotations(mne.Annotations([1, 2, 4, 5], [0, 0.5, 0, 1], ["Stimulus/S  1", "no", "Stimulus/S  1", "BAD_"]))
    raw.save(path := tmp_path / "a_raw.fif", verbose="ERROR")
    assert prepare(path).frames.tolist() == [250, 125, 1000]
    corpus = prepare(path, "--event", "S1=yes", "--window", "-0.2", "0.8", "--channels", "cz", "C3")
    assert (corpus.column("text"), corpus.info.channels) == (["yes", "yes"], ("Cz", "C3"))
    np.testing.assert_allclose(corpus[1].features, SIGNAL[950:1200, [2, 0]], rtol=1e-5)


def test_a_bids_folder(tmp_path):
    (root := tmp_path / "bids").mkdir()
    (root / "dataset_description.json").write_text('{"Name": "words"}')
    for subject, run in (("01", 10), ("01", 2), ("02", 1)):
        (folder := root / f"sub-{subject}/ses-a/eeg").mkdir(parents=True, exist_ok=True)
        stem = f"sub-{subject}_ses-a_task-say_run-{run}"
        (run * SIGNAL).tofile(folder / f"{stem}_eeg.eeg")
        (folder / f"{stem}_eeg.vhdr").write_text(
            f"Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile={stem}_eeg.eeg\n"
            f"MarkerFile={stem}_eeg.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=3\n"
            "SamplingInterval=4000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n[Channel Infos]\n"
            "Ch1=C3,,1,uV\nCh2=C4,,1,uV\nCh3=X1,,1,uV\n"
        )
        (folder / f"{stem}_eeg.vmrk").write_text(
            "Brain Vision Data Exchange Marker File, Version 1.0\n[Marker Infos]\n"
        )
        (folder / f"{stem}_channels.tsv").write_text("name\ttype\tunits\nC3\tEEG\tuV\nC4\tEEG\tuV\nX1\tTRIG\tuV\n")
        (folder / f"{stem}_events.tsv").write_text(
            "onset\tduration\ttrial_type\tword\n1\t1\tsay\tyes\n2\t1\tcross\tn/a\n3\t2\tsay\tno\n"
        )
    corpus = prepare(root)
    assert (corpus.info.channels, corpus.column("text")) == (("C3", "C4"), ["yes", "no"] * 3)
    assert [(one.subject, one.session, one.block, one.condition) for one in corpus][::2] == [
        ("01", "a", "2", "say"),
        ("01", "a", "10", "say"),
        ("02", "a", "1", "say"),
    ]
    np.testing.assert_allclose(corpus[1].features, 2 * SIGNAL[750:1250, :2], rtol=1e-5)


def stretches(cuts):
    return [(split, len(list(run))) for split, run in groupby(cut.split for cut in with_splits(cuts))]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (lambda n: {"session": str(n // 12)}, [84, 12, 4]),
        (lambda n: {"session": str(n // 50), "block": str(n // 25)}, [75, 13, 12]),
        (lambda n: {"session": str(n // 50)}, [80, 10, 10]),
    ],
)
def test_the_latest_sessions_runs_or_trials_are_held_out(fields, expected):
    cuts = [Cut(Path(f"{n}.npy"), text=f"word {n % 5}", **fields(n)) for n in range(100)]
    assert stretches(cuts) == list(zip(["train", "val", "test"], expected, strict=True))


def test_a_table_sorted_by_word_keeps_every_word_in_training():
    cuts = [Cut(Path(f"{n}.npy"), text=f"word {n // 10}") for n in range(50)]
    assert stretches(cuts) == [("train", 8), ("val", 1), ("test", 1)] * 5


def test_overlapping_windows_never_straddle_a_split():
    order = np.random.default_rng(0).permutation(100)
    cuts = with_splits([Cut(Path("a.edf"), n / 2, n / 2 + 2, f"word {n % 5}") for n in order])
    train, val, test = ([cut for cut in cuts if cut.split == split] for split in ("train", "val", "test"))
    for earlier, later in ((train, val), (val, test)):
        assert max(cut.end for cut in earlier) == min(cut.start for cut in later)


@pytest.mark.parametrize("seed", range(5))
def test_a_split_column_cannot_put_held_out_samples_into_training(seed):
    splits = np.random.default_rng(seed).choice(["train", "val", "test"], 100, p=[0.8, 0.1, 0.1]).tolist()
    given = [Cut(Path("a.edf"), n, n + 2, "yes", split=split) for n, split in enumerate(splits)]
    kept = with_splits(given)
    # Only neighbours overlap.
    owners = {cut.start: cut.split for cut in kept}
    assert all(owners.get(cut.start + 1, cut.split) == cut.split for cut in kept)
    for cut in set(given) - set(kept):
        displacers = {"train": {"val", "test"}, "val": {"test"}, "test": set()}[cut.split]
        assert displacers & {owners.get(cut.start - 1), owners.get(cut.start + 1)}


def test_an_unlabelled_trial_is_held_out_too():
    cuts = [Cut(Path("a.edf"), 0, 2, "yes"), Cut(Path("a.edf"), 1, 3), Cut(Path("a.edf"), 3, 5, "no")]
    assert [(cut.start, cut.split) for cut in with_splits(cuts)] == [(1, "test"), (3, "train")]


def test_names_in_another_letter_case_are_the_same_names(tmp_path):
    (tmp_path / "raw").mkdir()
    np.save(tmp_path / "raw/a.npy", SIGNAL)
    rows = "raw/a.npy,Yes,0,1,Ann,Day1\nRaw/A.npy,yes,1,2,ANN,day1\nRAW/A.NPY,no,2,3,ann,DAY2\n"
    (tmp_path / "trials.csv").write_text("path,text,start,end,subject,session\n" + rows)
    corpus = prepare(tmp_path / "trials.csv", "--rate", "250")
    assert (corpus.column("subject"), corpus.sessions) == (["Ann"] * 3, ["Day1", "DAY2"])
    assert corpus.column("text") == ["Yes", "yes", "no"]
    assert corpus.column("id") == ["a_0000", "a_0001", "a_0002"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("path,text\ngood.npy,a", "does not state its rate"),
        ("name,text,start\ngood.npy,a,0", "needs a column named path"),
        ("path,text,rate\nlost.npy,a,250", "row 1: there is no file"),
        ("path,text,rate\ncut.npy,a,250", "cut.npy: cannot read it"),
        ("path,text,rate\npickled.npy,a,250", "pickled.npy: cannot read it"),
        ("path,text,rate\nnan.npy,a,250", "nan.npy: frame 7, channel 1 is nan"),
        ("path,text,rate\nempty.npy,a,250", "empty.npy: it is empty"),
        ("path,text,rate\ntransposed.npy,a,250", "looks transposed"),
        ("path,text,rate\nwide.npy,a,50", "the limit is 4,096"),
        ("path,text,rate\ngood.npy,a,250\nnarrow.npy,b,250", "narrow.npy: it has 2 channels"),
        ("path,text,rate\ngood.npy,a,2", "over the limit of 600"),
        ("path,text,rate\nclock.csv,a,250", "its rate is 100 Hz, not 250"),
        ("path,text,rate\nragged.csv,a,250", "sample 2 of b is missing"),
        ("path,text,rate,id\ngood.npy,a,250,x\ngood.npy,b,250,x", "id x is used 2 times"),
        ("path,text,rate,start,end\ngood.npy,a,250,500,750", "not a stretch of its 8 s"),
        ("path,text,rate,start,end\ngood.npy,a,250,2,2", "not a stretch"),
        ("path,text,rate,start_ms\ngood.npy,a,250,500", "give start_ms in seconds"),
        ("path,text,rate,split\ngood.npy,a,250,later", "its split is 'later'"),
        ('path,text,rate\ngood.npy,a,"30,000"', "can be read in two ways"),
    ],
)
def test_bad_input_gets_one_line_and_no_corpus(tmp_path, capsys, table, cause):
    with_nan = SIGNAL.copy()
    with_nan[7, 1] = np.nan
    arrays = {"good": SIGNAL, "nan": with_nan, "empty": SIGNAL[:0], "transposed": SIGNAL.T, "narrow": SIGNAL[:, :2]}
    for name, array in (arrays | {"pickled": np.array([{}]), "wide": np.ones((20, 5000), np.int8)}).items():
        np.save(tmp_path / name, array)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:999])
    (tmp_path / "clock.csv").write_text("time,a\n" + "".join(f"{n / 100},{n % 7}.5\n" for n in range(50)))
    (tmp_path / "ragged.csv").write_text("a,b\n1.5,2\n3,4.5\n5")
    (tmp_path / "trials.csv").write_text(table)
    assert main(["prepare", "table", str(tmp_path / "trials.csv"), "--out", str(tmp_path / "corpus")]) == 1
    assert cause in (error := capsys.readouterr().err) and error.count("\n") == 1
    assert not list(tmp_path.glob("*corpus"))
