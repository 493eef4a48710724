"""The fixtures follow the releases' published descriptions, and use none of the simulator's writing code."""

import shutil

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from neuro2text import Corpus, InputError
from neuro2text.cli import main
from neuro2text.corpus.readers import read_source

BRING_IT = [7, 28, 17, 24, 40, 17, 31, 40]


def write_t12(path, texts, blocks, seed=0, **changes):
    generator = np.random.default_rng(seed)
    variables = {"sentenceText": texts, "blockIdx": np.array(blocks, dtype=np.uint8)[:, None]}
    for name in ("tx1", "tx2", "spikePow"):
        variables[name] = np.empty((1, len(texts)), dtype=object)
        for index, block in enumerate(blocks):
            counts = generator.poisson(block, (20 + index, 256))
            counts[:, 5] = 0
            variables[name][0, index] = counts * 80.5 if name == "spikePow" else counts.astype(np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {name: value for name, value in (variables | changes).items() if value is not None})
    return variables


def write_t15(path, count, features=None, labels=BRING_IT):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for index in reversed(range(count)):
            group = file.create_group(f"trial_{index:04d}")
            group["input_features"] = np.full((9, 512), index, np.float32) if features is None else features
            group.attrs.update(n_time_steps=9, block_num=2, trial_num=count - index, session=path.parent.name)
            if "test" not in path.name:
                group["seq_class_ids"] = np.array(labels + [0] * 492, dtype=np.int32)
                group.attrs.update(seq_len=len(labels), sentence_label="Bring it.")


@pytest.fixture
def t15(tmp_path):
    root = tmp_path / "download" / "data" / "hdf5_data_final"
    write_t15(root / "t15.2023.08.11" / "data_train.hdf5", 2)
    for split in ("test", "val", "train"):
        write_t15(root / "t15.2023.08.13" / f"data_{split}.hdf5", 3)
    (root / "t15.2023.08.13" / "._data_val.hdf5").write_bytes(b"Mac metadata")
    (root.parent / "t15_copyTaskData_description.csv").write_text(
        "Date,Post-implant day,Block number,Number of sentences,Corpus,Split\n2023-08-11,25,2,20,50-Word,Train\n"
    )
    return root


def test_t12_gives_area_6v_zscored_by_block(tmp_path):
    raw = write_t12(tmp_path / "train" / "t12.2022.04.28.mat", ["Go on.", "A longer one", "No"], [3, 7, 3])
    trials = list(read_source("t12", tmp_path).trials)
    stacked = [np.hstack([raw["tx1"][0, i][:, :128], raw["spikePow"][0, i][:, :128]]) for i in range(3)]
    block = np.vstack([stacked[0], stacked[2]])
    np.testing.assert_allclose(trials[2].features, (stacked[2] - block.mean(0)) / (block.std(0) + 1e-8), atol=1e-5)
    assert [(trial.text, trial.block) for trial in trials] == [("Go on.", "3"), ("A longer one", "7"), ("No", "3")]
    assert trials[0].phonemes == ("G", "OW", "SIL", "AA", "N", "SIL")


def test_prepare_reports_on_t12_and_leaves_its_hold_out_unlabelled(tmp_path, capsys):
    root = tmp_path / "competitionData"
    write_t12(root / "train" / "t12.2022.05.05.mat", ["Go on.", "Zorblat is here"], [1, 1])
    write_t12(root / "test" / "t12.2022.04.28.mat", ["go ON"], [1])
    write_t12(root / "competitionHoldOut" / "t12.2022.05.05.mat", ["held out"], [1])
    write_t12(tmp_path / "sentences" / "t12.2022.04.28_sentences.mat", ["another download"], [1])
    assert main(["prepare", "t12", str(tmp_path), "--out", str(tmp_path / "corpus")]) == 0
    corpus = Corpus.open(tmp_path / "corpus")
    assert corpus.column("split") == ["val", "train", "train", "test"]
    assert (corpus[3].text, corpus[3].phonemes, corpus.info.simulated) == (None, None, False)
    report = capsys.readouterr().out
    assert "dead channels: 2: crossings_5 (2 of 2 sessions), power_5" in report
    assert "words outside the lexicon: 1: zorblat" in report
    assert "sentences shared by train and val: 1: go on" in report


@pytest.mark.parametrize("levels_too_high", [0, 1, 2])
def test_t15_comes_in_submission_order(t15, levels_too_high):
    trials = list(read_source("t15", [t15, *t15.parents][levels_too_high]).trials)
    assert [trial.split for trial in trials] == ["train"] * 5 + ["val"] * 3 + ["test"] * 3
    assert [trial.features[0, 0] for trial in trials[-3:]] == [0, 1, 2]
    assert (trials[-1].text, trials[-1].phonemes) == (None, None)
    assert " ".join(trials[0].phonemes) == "B R IH NG SIL IH T SIL"
    assert [trial.condition for trial in trials[1:3]] == ["50-Word", ""]


def test_part_of_a_release_is_read_with_a_pointer_to_the_whole(t15, caplog):
    assert len(list(read_source("t15", t15 / "t15.2023.08.11").trials)) == 2
    assert len(list(read_source("t15", t15 / "t15.2023.08.13" / "data_val.hdf5").trials)) == 3
    assert caplog.text.count(f"For the whole release, name {t15}") == 2


def test_the_real_t15_trial(samples, tmp_path):
    assert main(["prepare", "t15", str(samples / "intracortical" / "t15_release"), "--out", str(tmp_path)]) == 0
    (trial,), truth = Corpus.open(tmp_path), np.load(samples / "intracortical" / "t15_trial.npz")
    np.testing.assert_array_equal(trial.features, truth["features"])
    assert (trial.text, trial.session, trial.split) == (truth["sentence"], truth["session"], "val")
    assert trial.phonemes[:7] == ("N", "AA", "T", "SIL", "T", "UW", "SIL")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:3000]), "cannot read it as a T15 file"),
        (lambda path: write_t15(path, 1, features=np.zeros((512, 9))), "trial_0000: its shape is (512, 9)"),
        (lambda path: write_t15(path, 1, features=np.full((9, 512), np.nan)), "is nan"),
        (lambda path: write_t15(path, 1, labels=[41]), "seq_class_ids holds 41"),
    ],
)
def test_a_damaged_t15_file_is_named_in_one_line(t15, tmp_path, capsys, damage, cause):
    path = t15 / "t15.2023.08.13" / "data_val.hdf5"
    damage(path)
    assert main(["prepare", "t15", str(t15), "--out", str(tmp_path / "corpus")]) == 1
    (line,) = capsys.readouterr().err.strip().splitlines()
    assert str(path) in line
    assert cause in line
    assert [entry.name for entry in tmp_path.iterdir()] == ["download"]


def test_wrong_sources_are_refused(t15, tmp_path):
    with pytest.raises(InputError, match=r"found no files like train/t12"):
        read_source("t12", t15)
    shutil.copytree(t15, t15.with_name("copy"))
    with pytest.raises(InputError, match="name one of them"):
        read_source("t15", t15.parent)
    write_t12(tmp_path / "train" / "t12.2022.04.28.mat", ["Go"], [1], spikePow=None)
    with pytest.raises(InputError, match=r"04\.28\.mat: it has no variable spikePow"):
        list(read_source("t12", tmp_path).trials)
