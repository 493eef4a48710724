import mel_cepstral_distance
import numpy as np
import pytest
import soundfile
import torch
from pystoi import stoi

from neuro2text.corpus.readers.arctic import read_recordings
from neuro2text.errors import InputError
from neuro2text.io.audio import read_audio
from neuro2text.voice.distortion import mcd, mel_correlation
from neuro2text.voice.folder import speech_files, write_speech
from neuro2text.voice.harmonics import HIGHEST_HZ, LOWEST_HZ, Harmonics
from neuro2text.voice.mel import MelDefinition, log_mel
from neuro2text.voice.prosody import prosody
from neuro2text.voice.ridge import Ridge
from neuro2text.voice.vocoders import load_vocoder, vocoder_definition

MEL = MelDefinition()
GENERATOR = {
    "in_channels": 80,
    "out_channels": 1,
    "resblock_type": "1",
    "resblock_dilation_sizes": [[1, 3, 5], [1, 3, 5]],
    "resblock_kernel_sizes": [3, 11],
    "upsample_kernel_sizes": [16, 16, 4, 4],
    "upsample_initial_channel": 32,
    "upsample_factors": [8, 8, 2, 2],
    "inference_padding": 5,
}


def vowel(hertz, seconds=1.0, rate=16000):
    times = np.arange(int(seconds * rate)) / rate
    return sum(0.1 / k * np.sin(2 * np.pi * k * hertz * times + k * k) for k in range(1, 25)).astype(np.float32)


@pytest.fixture(scope="module")
def speech(samples):
    return [read_audio(one.audio, 16000) for one in read_recordings(samples / "arctic")[:2]]


@pytest.fixture(scope="module")
def generator():
    from speechbrain.lobes.models.HifiGAN import HifiganGenerator

    torch.manual_seed(0)
    return HifiganGenerator(**GENERATOR).eval()


@pytest.fixture
def hifigan(generator, tmp_path):
    """A folder as SpeechBrain publishes them."""
    lines = [f"{key}: {value!r}" for key, value in GENERATOR.items()]
    lines += ["generator: !new:speechbrain.lobes.models.HifiGAN.HifiganGenerator"]
    lines += [f"    {key}: !ref <{key}>" for key in GENERATOR]
    (tmp_path / "hyperparams.yaml").write_text("\n".join(lines) + "\n")
    torch.save(generator.state_dict(), tmp_path / "generator.ckpt")
    return tmp_path


def streamed(vocoder, mel, cuts):
    stream = vocoder.stream()
    return np.concatenate([*map(stream.push, np.split(mel, cuts)), stream.finish()])


def test_the_mel_is_speechbrains():
    from speechbrain.lobes.models.HifiGAN import mel_spectrogram

    audio = vowel(150, 0.61) + np.random.default_rng(0).normal(0, 0.01, 9760).astype(np.float32)
    theirs = mel_spectrogram(
        16000, 256, 1024, 1024, 80, 0, 8000, 1, False, "slaney", "slaney", True, torch.tensor(audio)
    )
    np.testing.assert_allclose(log_mel(audio, 16000, MEL), theirs.T, atol=1e-3)


@pytest.mark.parametrize("dtw", [False, True])
def test_mcd_agrees_with_a_published_package(dtw):
    ours, theirs = np.random.default_rng(0).normal(size=(2, 30, 80)).cumsum(1)
    theirs = theirs[: 22 if dtw else 30]
    bels = (2 * mel / np.log(10) for mel in (ours, theirs))  # it takes log10 of energy
    options = {"aligning": "dtw" if dtw else "pad", "align_target": "mfcc", "dtw_radius": None}
    distance, _ = mel_cepstral_distance.compare_mel_spectrograms(*bels, s=0, D=24, **options)
    # It leaves its cosine sums unscaled.
    assert mcd(ours, theirs, dtw) == pytest.approx(distance * 10 * np.sqrt(2) / 80)


def test_mcd_is_the_rms_difference_in_decibels_and_dtw_undoes_timing():
    mel = np.random.default_rng(0).normal(size=(40, 80))
    three_db_rms = 3 * np.sqrt(2) * np.cos(5 * np.pi * (np.arange(80) + 0.5) / 80)
    assert mcd(mel + 7 + three_db_rms * np.log(10) / 20, mel) == pytest.approx(3)
    slow = mel.repeat(2, 0)
    assert (mcd(slow, mel, dtw=True), mel_correlation(slow, mel, dtw=True)) == pytest.approx((0, 1))
    assert abs(mel_correlation(slow, mel)) < 0.1


@pytest.mark.parametrize("hertz", [110, 180, 260])
def test_pitch_is_found_in_the_waveform_and_in_the_mel(hertz):
    noise = np.random.default_rng(0).normal(0, 0.01, 8000).astype(np.float32)
    audio = np.concatenate([vowel(hertz, 0.5), noise])
    semitones, decibels = prosody(audio, 16000)
    assert 100 * 2 ** (semitones[5:45] / 12) == pytest.approx(hertz, rel=0.01)
    assert np.isnan(semitones[55:]).all() and decibels[55:95].mean() == pytest.approx(-40, abs=0.5)
    pitch, fit = Harmonics(MEL).match(torch.tensor(log_mel(audio, 16000, MEL)))
    assert LOWEST_HZ * (HIGHEST_HZ / LOWEST_HZ) ** ((pitch[15].item() + 1) / 2) == pytest.approx(hertz, rel=0.02)
    assert fit[15] > 0.7 > fit[40:60].mean()


def test_griffin_lim_keeps_real_speech_intelligible_and_in_time(speech):
    vocoder = load_vocoder("griffin-lim", MEL)
    for audio in speech:
        sound = vocoder(log_mel(audio, 16000, MEL))
        scores = [stoi(audio, np.roll(sound, shift)[: len(audio)], 16000) for shift in (-128, 0, 128)]
        assert max(scores) == scores[1] > 0.92


def test_streamed_griffin_lim_is_within_30_db_of_the_whole(speech):
    vocoder, mel = load_vocoder("griffin-lim", MEL), log_mel(speech[0], 16000, MEL)
    whole, chunked = vocoder(mel), streamed(vocoder, mel, [0, 1, 50, 51, 140])
    assert np.square(chunked - whole).sum() < 1e-3 * np.square(whole).sum()
    np.testing.assert_array_equal(chunked, streamed(vocoder, mel, range(7, len(mel), 7)))


@pytest.mark.parametrize("frames", [0, 1, 2, 5, 37])
def test_vocoders_give_frames_times_hop_samples_alone_or_in_a_batch(hifigan, frames):
    mels = [np.random.default_rng(0).normal(-4, 1, (count, 80)).astype(np.float32) for count in (frames, 9)]
    for name in ("griffin-lim", str(hifigan)):
        vocoder = load_vocoder(name, MEL)
        sound = vocoder(mels[0])
        assert len(sound) == len(streamed(vocoder, mels[0], [1])) == 256 * frames
        np.testing.assert_array_equal(vocoder.batch(mels)[0], sound)


def test_hifigan_is_speechbrains_without_its_padding_and_streams_exactly(generator, hifigan):
    mel = np.random.default_rng(0).normal(-4, 2, (70, 80)).astype(np.float32)
    vocoder, theirs = load_vocoder(str(hifigan), MEL), generator.inference(torch.tensor(mel).T[None])[0, 0]
    np.testing.assert_allclose(vocoder(mel), theirs[1280:-1280], atol=1e-5)
    np.testing.assert_allclose(streamed(vocoder, mel, [3, 40]), vocoder(mel), atol=1e-5)
    assert len(vocoder.stream(4).push(mel[: 4 + round(vocoder.lookahead_seconds * 62.5)])) == 4 * 256


def test_a_long_trial_sounds_the_same_in_blocks(hifigan, monkeypatch):
    vocoder, mel = load_vocoder(str(hifigan), MEL), np.random.default_rng(0).normal(-4, 2, (90, 80))
    whole = vocoder(mel)
    monkeypatch.setattr("neuro2text.voice.vocoders.LONGEST_FRAMES", 40)
    np.testing.assert_allclose(vocoder(mel), whole, atol=1e-5)


def test_a_vocoder_with_another_mel_is_refused(hifigan):
    with (hifigan / "hyperparams.yaml").open("a") as file:
        file.write("sample_rate: 22050\n")
    assert vocoder_definition(str(hifigan)) == MelDefinition(sample_rate=22050)
    with pytest.raises(InputError, match="sample_rate 22050, and the model's has 16000"):
        load_vocoder(str(hifigan), MEL)


def test_loading_a_vocoder_runs_nothing_from_its_files(hifigan):
    class Touch:
        def __reduce__(self):
            return open, (str(hifigan / "ran"), "w")

    with (hifigan / "hyperparams.yaml").open("a") as file:
        file.write(f"extra: !apply:builtins.open ['{hifigan / 'ran'}', w]\n")
    load_vocoder(str(hifigan), MEL)
    torch.save({"weight": Touch()}, hifigan / "generator.ckpt")
    with pytest.raises(InputError, match=r"generator\.ckpt: cannot read it"):
        load_vocoder(str(hifigan), MEL)
    assert not (hifigan / "ran").exists()


def test_ridge_agrees_with_scikit_learn_and_tunes_its_penalty():
    from sklearn import linear_model

    generator = np.random.default_rng(0)
    signal = np.cumsum(generator.normal(size=(6003, 3)), 0)
    signal = (signal[3:] - signal[:-3] + 5).astype(np.float32)
    lagged = np.hstack([np.roll(signal, -lag, 0) for lag in range(-4, 5)])  # 200 ms each way at 20 Hz
    target = (lagged @ generator.normal(size=(27, 2)) + generator.normal(0, 3, (6000, 2))).astype(np.float32)
    pairs = list(zip(np.split(signal, 12), np.split(target, 12), strict=True))
    ridge = Ridge(pairs[:10], pairs[10:], 20)
    theirs = linear_model.Ridge(ridge.penalty * signal.var(0).mean() * 5000).fit(lagged[:5000], target[:5000])
    assert np.std(ridge(signal)[5000:-4] - theirs.predict(lagged[5000:-4])) < 0.01 * target.std()
    unrelated = [(part, generator.normal(size=(500, 2)).astype(np.float32)) for part, _ in pairs]
    assert ridge.penalty < 0.1 < Ridge(unrelated[:10], unrelated[10:], 20).penalty


def test_any_id_gets_its_own_file_inside_the_folder(tmp_path):
    ids = ["../up", "a/b", "a_b", "A_B", "", "-x", "é" * 300]
    write_speech(tmp_path / "out", ids, [np.full(10, 3 + index, np.float32) for index in range(7)], 16000, "a test")
    files = speech_files(tmp_path / "out")
    assert list(files) == ids and {file.parent for file in files.values()} == {tmp_path / "out"}
    assert len({file.name.lower() for file in files.values()}) == 7
    assert soundfile.SoundFile(files["a/b"]).comment == "a test"
