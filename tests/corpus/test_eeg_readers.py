import csv
import io
import shutil
import zipfile
from collections import Counter

import mne
import numpy as np
import pandas
import pytest
from scipy.io import loadmat, savemat

from neuro2text.corpus.readers import read_source
from neuro2text.corpus.simulator.scalp import ScalpConfig
from neuro2text.corpus.simulator.scalp_layouts import simulate_scalp_release
from neuro2text.errors import InputError


def trials_of(layout, path):
    return {trial.id: trial for trial in read_source(layout, path).trials}


def assert_same(first, second):
    assert list(first) == list(second)
    for one, other in zip(first.values(), second.values(), strict=True):
        assert np.array_equal(one.features, other.features) and np.array_equal(one.audio, other.audio)
        assert (one.text, one.start, one.block, one.split) == (other.text, other.start, other.block, other.split)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Gives a fresh copy of one person's simulated files."""
    made = {}

    def copy(layout):
        if layout not in made:
            made[layout] = tmp_path_factory.mktemp(layout)
            config = ScalpConfig(people=1, repeats=3, **{} if layout == "track3" else {"seconds": 1})
            simulate_scalp_release(config, made[layout], layout)
        return shutil.copytree(made[layout], tmp_path_factory.mktemp("copy") / layout)

    return copy


def test_real_feis_has_its_runs_labels_and_borrowed_voice(samples):
    trials = trials_of("feis", samples / "feis" / "data_eeg" / "05")
    assert Counter(trial.block for trial in trials.values()) == {"1": 64, "2": 48, "3": 48}
    assert {trial.block for trial in trials.values() if trial.split == "test"} == {"3"}
    with zipfile.ZipFile(samples / "feis" / "data_eeg" / "05" / "articulators.zip") as archive:
        rows = list(csv.reader(io.TextIOWrapper(archive.open("articulators.csv"))))[1 + 256 : 1 + 512]
    second = trials["05_001_fixation"]
    assert np.array_equal(second.features, np.float32([row[2:16] for row in rows]))
    assert (second.start, second.text, second.phonemes) == (32, "thought", ("AO", "SIL"))
    assert np.array_equal(
        second.audio, trials_of("feis", samples / "feis" / "data_eeg" / "04")["04_001_fixation"].audio
    )
    assert len(second.audio) == second.audio_rate == 16000


def test_real_chinese_files_are_cut_into_their_runs_and_have_no_labels(samples):
    source = read_source("feis", samples / "feis" / "data_eeg" / "chinese-1")
    trials = list(source.trials)
    assert Counter(trial.block for trial in trials) == {"1": 60, "2": 60, "3": 40} and not source.info.simulated
    assert {(trial.text, trial.features.shape) for trial in trials} == {(None, (512, 14))}
    assert len({trial.id for trial in trials}) == 160 and (np.diff([trial.start for trial in trials]) == 22).all()


def test_feis_reads_alike_zipped_unzipped_in_the_old_layout_and_merged(release):
    root = release("feis")
    zipped = trials_of("feis", root)
    assert [trial.condition for trial in zipped.values()][:5] == ["heard", "fixation", "imagined", "overt", "rest"]
    assert all((trial.text is None) == (trial.condition == "rest") for trial in zipped.values())
    assert read_source("feis", root).info.simulated
    (root / "data_wav").rename(root / "wavs")
    folder = (root / "data_eeg").rename(root / "experiments") / "01"
    for path in sorted(folder.iterdir())[:3]:
        shutil.unpack_archive(path, folder)
    (folder / "articulators.zip").unlink()
    assert_same(zipped, trials_of("feis", root))
    merged = pandas.concat(pandas.read_csv(path) for path in {path.stem: path for path in folder.iterdir()}.values())
    merged.sort_values("Time:256Hz").to_csv(folder / "full_eeg.csv", index=False)
    assert_same(zipped, trials_of("feis", root))
    for path in [path for path in folder.iterdir() if path.stem != "full_eeg"]:
        path.unlink()
    assert_same(zipped, trials_of("feis", root))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("FC5", "FC7", "no column FC5"), ("goose", "duck", "'duck' is not one"), (",42", ",x42", "cannot read it")],
)
def test_a_damaged_feis_table_is_named(release, old, new, cause):
    path = release("feis") / "data_eeg" / "01" / "thinking.zip"
    path.with_suffix(".csv").write_text(zipfile.Path(path, "thinking.csv").read_text().replace(old, new))
    with pytest.raises(InputError, match=f"thinking.csv.*{cause}"):
        trials_of("feis", path.parent)


def test_karaone_cuts_the_spans_that_mne_reads_and_keeps_scalp_channels(release):
    root = release("karaone")
    [folder] = root.rglob("MM01")
    source = read_source("karaone", root)
    trials, channels = {trial.id: trial for trial in source.trials}, source.info.channels
    assert len(channels) == 62 and {"Fpz", "CB1", "FCz"} < set(channels) and not {"M1", "EMG", "VEO"} & set(channels)
    raw = mne.io.read_raw_cnt(next(folder.glob("*.cnt")), data_format="int32", verbose="ERROR")
    spans = loadmat(folder / "epoch_inds.mat")["speaking_inds"][0]
    for entry, name in [(20, "MM01_010_heard"), (21, "MM01_010_overt")]:
        [[first, last]] = spans[entry]
        wanted = raw.get_data([name.upper() for name in channels], first - 1, last).T * 1e6
        assert np.allclose(trials[name].features, wanted, atol=1e-3) and 5 < wanted.std(0).mean() < 50
    assert trials["MM01_010_overt"].text == (folder / "kinect_data" / "labels.txt").read_text().split()[10]
    audio = {(trial.text, trial.audio.tobytes()) for trial in trials.values() if trial.text}
    assert len(audio) == 11  # clips sorted as text would pair a prompt with several sounds


def test_karaone_survives_shifted_spans_and_takes_the_order_that_was_shown(release):
    root = release("karaone")
    [folder], whole = root.rglob("MM01"), trials_of("karaone", root)
    spans = {name: cells for name, cells in loadmat(folder / "epoch_inds.mat").items() if name.endswith("_inds")}
    spans["speaking_inds"] = spans["speaking_inds"][:, [1, 2, 2, 3, 4, *range(6, 66)]]
    savemat(folder / "epoch_inds.mat", spans)
    del whole["MM01_000_heard"], whole["MM01_002_overt"]
    shown = (folder / "kinect_data" / "labels.txt").rename(folder / "kinect_data" / "MM01_p.txt")
    prompts = shown.read_text().split()
    (folder / "kinect_data" / "MM01.txt").write_text("\n".join(prompts[::-1]))
    assert_same(whole, trials_of("karaone", root))
    shown.write_text("\n".join(prompts[1:]))
    with pytest.raises(InputError, match=r"MM01_p\.txt: it has 32 prompts"):
        trials_of("karaone", root)
    savemat(folder / "all_features_simple.mat", {"all_features": {"prompts": np.array(prompts, object)}})
    assert_same(whole, trials_of("karaone", root))


def test_karaone_falls_back_on_the_processed_copy(release):
    root = release("karaone")
    [path], whole = root.rglob("*.cnt"), trials_of("karaone", root)
    raw = mne.io.read_raw_cnt(path, data_format="int32", verbose="ERROR").pick(range(64))
    names = np.array([(name,) for name in raw.ch_names], [("labels", object)])
    sizes = {"nbchan": 64.0, "pnts": float(raw.n_times), "trials": 1.0, "srate": 1000.0, "xmin": 0.0, "event": []}
    (path.parent / "set_files").mkdir()
    savemat(path.parent / "set_files" / "a.set", {"EEG": {"data": raw.get_data() * 1e6, "chanlocs": names, **sizes}})
    path.unlink()
    assert np.allclose(trials_of("karaone", root)["MM01_005_rest"].features, whole["MM01_005_rest"].features, atol=1e-3)


def test_track3_reads_both_containers_and_the_answer_sheet(release):
    root = release("track3")
    [folder], trials = root.glob("Track#3*"), trials_of("track3", root)
    words = ["hello", "help me", "stop", "thank you", "yes"]
    *_, x, y = loadmat(folder / "Training set" / "Data_Sample01.mat")["epo_train"][0, 0]
    assert x.shape == (795, 64, 5) and trials["01_train_003_imagined"].text == words[y[:, 3].argmax()]
    assert np.array_equal(trials["01_train_003_imagined"].features, x[128:640, :, 3])
    assert np.array_equal(trials["01_train_003_fixation"].features, x[:128, :, 3])
    [sheet], tests = folder.rglob("*.xlsx"), [trials[f"01_test_{number:03d}_imagined"] for number in range(5)]
    answers = pandas.read_excel(sheet, "Track3", header=None).to_numpy()[3:, 2]
    assert [trial.text for trial in tests] == [words[int(answer) - 1] for answer in answers]
    offsets = tests[0].features.mean(0), x.mean((0, 2))  # a transposed array would lose each channel's own
    assert np.corrcoef(*offsets)[0, 1] > 0.95
    sheet.unlink()
    assert {trial.text for trial in trials_of("track3", root).values() if trial.split == "test"} == {None}


def test_real_dtu_gives_a_trial_for_each_repeat(samples):
    trials, arrays = list(read_source("dtu", samples / "dtu" / "S02.npz").trials), np.load(samples / "dtu" / "S02.npz")
    assert np.array_equal([trial.features for trial in trials], arrays["eeg"])
    assert np.array_equal(trials[3].audio, arrays["envelope"]) and trials[3].rate == trials[3].audio_rate == 64


@pytest.mark.parametrize(
    ("layout", "name", "cause"),
    [
        ("feis", "data_eeg/01/thinking.zip", "cannot read it"),
        ("karaone", "MM05.tar.bz2", "unpack"),
        ("karaone", "MM05/epoch_inds.mat", r"no \.cnt"),
        ("track3", "Training set/Data_Sample01.mat", "cannot read it"),
        ("dtu", "S01.npz", "cannot read it"),
    ],
)
def test_broken_downloads_are_refused_in_one_line(tmp_path, layout, name, cause):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("<html>not found</html>")
    with pytest.raises(InputError, match=cause):
        trials_of(layout, tmp_path)
