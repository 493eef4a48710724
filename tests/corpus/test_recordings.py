import shutil
import struct
from datetime import UTC, datetime

import mne
import numpy as np
import pytest
from scipy.io import savemat

from neuro2text.corpus.recordings import Event, open_recording
from neuro2text.corpus.recordings.recording import clock_rate
from neuro2text.errors import InputError

SIGNAL = (np.random.default_rng(0).normal(0, 900, (100, 3)) + np.array([4200, 0, -3000])).round(2)
NAMES = ("AF3", "T7", "Pz")


def lines(row_format, separator=","):
    cells = (separator.join(f"{value:.2f}" for value in row) for row in SIGNAL)
    return "".join(row_format.format(row, n=n, t=n / 128, mark=22 * (n == 64)) + "\n" for n, row in enumerate(cells))


EXPORTS = {
    "spreadsheet": "My study\n\n;\nTime (s);AF3;T7;Pz;STIM\ns;uV;uV;uV;\n"
    + lines("{t};{0};{mark}", ";").replace(".", ","),
    "emotiv": "title:a, start timestamp:1623658701.49, channels:10, sampling rate:eeg_128;mot_32, version:2.1\n"
    "Timestamp,EEG.Counter,EEG.AF3,EEG.T7,EEG.Pz,EEG.RawCq,EEG.FwBufferSize,MarkerValueInt,CQ.AF3,EQ.OVERALL,MOT.Q0\n"
    + lines("{t},{n},{0},5{n},{n},{mark},4,{n},0.{n}"),
    "old emotiv": "title:a, sampling:128, subject:b, labels:COUNTER AF3 T7 Pz RAW_CQ GYROX SYNC MARKER, chan:8\n"
    + lines("{n}, {0}, 5{n}, 1{n}, {n}, {mark}"),
    "openbci": "%OpenBCI Raw EXG Data\n%Number of channels = 3\n%Sample Rate = 128 Hz\n"
    "Sample Index, AF3, T7, Pz, Accel Channel 0, Other, Other, Marker Channel, Timestamp (Formatted)\n"
    + lines("{n}, {0}, 0.{n}, 1, 2, {mark}, 2024-01-01 12:00:00"),
    "pandas": ",timestamps,AF3,T7,Pz,ClassLabel\n" + lines("{n},{t},{0},{mark}"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", EXPORTS)
def test_exports_give_their_signals_rate_and_events(tmp_path, name, encoding):
    (tmp_path / "a.csv").write_bytes(EXPORTS[name].replace("\n", "\r\n").encode(encoding))
    recording = open_recording(tmp_path / "a.csv")
    assert (recording.channels, recording.rate, recording.events) == (NAMES, 128, [Event(0.5, 1 / 128, "22")])
    np.testing.assert_allclose(recording.signal(), SIGNAL, rtol=1e-6)


@pytest.mark.parametrize("text", [lines("{0}"), lines(" {0}", "  "), "0,1,2\n" + lines("{0}"), lines("{0}\n", "\t")])
def test_plain_numbers_lose_no_row(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    np.testing.assert_allclose(open_recording(tmp_path / "a.txt", 250).signal(), SIGNAL, rtol=1e-6)


def test_time_stamps_give_a_rate_only_if_they_are_steady():
    samples = np.arange(1500)
    assert clock_rate(samples / 250.7 + np.random.default_rng(0).normal(0, 0.003, 1500) + 20 * (samples > 700)) == 250
    assert clock_rate(samples // 120 * 0.48 + samples % 120 * 5e-4 + samples // 60 * 0.1) is None


def test_an_older_openbci_export_has_only_its_electrodes(tmp_path):
    title = "%OpenBCI Raw EEG Data\n%Number of channels = 3\n%Sample Rate = 250.0 Hz\n%First Column = SampleIndex\n"
    (tmp_path / "a.txt").write_text(title + lines("{n}, {0}, 0.{n}, 0.1, 0.9, 14:57:32.796, 155793688{n:04d}"))
    np.testing.assert_allclose(open_recording(tmp_path / "a.txt").signal(), SIGNAL, rtol=1e-6)


def test_a_marker_among_many_idle_columns_is_silenced_but_rare_spikes_are_not(tmp_path):
    rare = np.zeros((100, 6))
    rare[64:, -1] = 22
    np.save(tmp_path / "a.npy", np.hstack([SIGNAL, rare]))
    assert not open_recording(tmp_path / "a.npy", 250).signal()[:, 3:].any()
    np.testing.assert_array_equal(open_recording(tmp_path / "a.npy", 50).signal()[:, 3:], rare)


def test_an_unnamed_marker_column_is_silenced(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([SIGNAL, 7 * (np.arange(100) > 50)]))
    signal = open_recording(tmp_path / "a.npy", 250).signal()
    np.testing.assert_allclose(signal, np.column_stack([SIGNAL, np.zeros(100)]), rtol=1e-6)


def test_matlab_variables_and_structs(tmp_path):
    savemat(tmp_path / "a.mat", {"recorded": SIGNAL, "Fs": 200})
    savemat(tmp_path / "b.mat", {"s": {"trial": SIGNAL.T, "fsample": 200, "label": np.array(NAMES, dtype=object)}})
    for name, channels in (("a.mat", ("0", "1", "2")), ("b.mat", NAMES)):
        recording = open_recording(tmp_path / name)
        assert (recording.rate, recording.channels) == (200, channels)
        np.testing.assert_allclose(recording.signal(), SIGNAL, rtol=1e-6)


def test_a_stim_channel_gives_events_and_no_features(tmp_path):
    info = mne.create_info([*NAMES, "line"], 200, ["eeg", "ecog", "emg", "stim"])
    raw = mne.io.RawArray(np.vstack([SIGNAL.T / 1e6, 3 * (np.arange(100) == 40)]), info, 500, verbose="ERROR")
    raw.save(tmp_path / "a_raw.fif", verbose="ERROR")
    recording = open_recording(tmp_path / "a_raw.fif")
    assert (recording.channels, recording.unit, recording.events) == (NAMES, "uV", [Event(0.2, 0, "3")])
    np.testing.assert_allclose(recording.signal(0.1, 0.3), SIGNAL[20:60], rtol=1e-5)
    mne.Epochs(raw, [[540, 0, 3]], {"yes": 3}, 0, 0.245, None, verbose="ERROR").save(tmp_path / "a-epo.fif", verbose=40)
    epochs = open_recording(tmp_path / "a-epo.fif")
    assert epochs.events == [Event(0, 0.25, "yes")]
    np.testing.assert_allclose(epochs.signal(), SIGNAL[40:90], rtol=1e-5)


def test_xdf_markers_go_to_their_samples(tmp_path):
    def chunk(tag, stream, content):
        return struct.pack("<BIHI", 4, len(content) + 6, tag, stream) + content

    def stream(number, kind, rate, names, form, samples):
        channels = "".join(f"<channel><label>{name}</label></channel>" for name in names)
        header = (
            f"<info><name>{kind}</name><type>{kind}</type><channel_count>{len(names)}</channel_count><nominal_srate>"
            f"{rate}</nominal_srate><channel_format>{form}</channel_format><desc><channels>{channels}</channels></desc></info>"
        )
        body = struct.pack("<BI", 4, len(samples)) + b"".join(struct.pack("<Bd", 8, at) + data for at, data in samples)
        return chunk(2, number, header.encode()) + chunk(3, number, body) + chunk(6, number, b"<info/>")

    eeg = [(50 + n / 199, row.astype("<f4").tobytes()) for n, row in enumerate(SIGNAL)]
    markers = stream(1, "Markers", 0, ["m"], "string", [(50 + 80 / 199, b"\x01\x03yes")])
    whole = b"XDF:" + markers + stream(2, "EEG", 200, NAMES, "float32", eeg)
    (tmp_path / "a.xdf").write_bytes(whole)
    recording = open_recording(tmp_path / "a.xdf")
    assert (recording.channels, recording.rate, recording.events) == (NAMES, 200, [Event(0.4, 0, "yes")])
    np.testing.assert_allclose(recording.signal(), SIGNAL, rtol=1e-6)
    (tmp_path / "a.xdf").write_bytes(whole[:-200])
    with pytest.raises(InputError, match=r"a\.xdf"):
        open_recording(tmp_path / "a.xdf")


def test_nwb_is_scaled_and_its_trials_are_events(tmp_path):
    from pynwb import NWBHDF5IO, NWBFile, TimeSeries
    from pynwb.ecephys import ElectricalSeries

    file = NWBFile("speech", "1", datetime(2024, 1, 1, tzinfo=UTC))
    group = file.create_electrode_group("grid", "grid", "cortex", file.create_device("amplifier"))
    for _ in NAMES:
        file.add_electrode(group=group, location="cortex")
    electrodes = file.create_electrode_table_region([0, 1, 2], "all")
    file.add_acquisition(
        ElectricalSeries(
            name="ecog", data=SIGNAL, electrodes=electrodes, conversion=2e-6, starting_time=10.0, rate=200.0
        )
    )
    file.add_acquisition(TimeSeries(name="microphone", data=np.zeros(1000), unit="V", rate=2000.0))
    file.add_trial_column("word", "what was said")
    file.add_trial(10.125, 10.5, word="yes")
    with NWBHDF5IO(tmp_path / "a.nwb", "w") as writer:
        writer.write(file)
    recording = open_recording(tmp_path / "a.nwb")
    assert (recording.rate, recording.events) == (200, [Event(0.125, 0.375, "yes")])
    np.testing.assert_allclose(recording.signal(0.1), 2 * SIGNAL[20:], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "rate", "shape", "events"),
    [
        ("scan41_short.cnt", 400, (3070, 128), 6),
        ("test.bdf", 2048, (2048, 72), 1),
        ("test.edf", 512, (3072, 138), 5),
        *((f"test.{suffix}", 1000, (7900, 26), 13) for suffix in ("vhdr", "vmrk", "eeg")),
        ("test.xdf", 1000, (9520, 8), 0),
    ],
)
def test_real_files(samples, name, rate, shape, events):
    recording = open_recording(samples / "recordings" / name)
    assert (recording.rate, recording.signal().shape, len(recording.events)) == (rate, shape, events)
    assert not recording.unit or 5 < np.median(recording.signal().std(0)) < 100  # microvolts of scalp EEG


def test_neuroscan_at_32_bits_equals_the_same_samples_at_16(samples, tmp_path):
    narrow = (samples / "recordings/scan41_short.cnt").read_bytes()
    start, end = 900 + 75 * 128, struct.unpack_from("<i", narrow, 886)[0]
    wide = bytearray(narrow[:start] + np.frombuffer(narrow[start:end], "<i2").astype("<i4").tobytes() + narrow[end:])
    struct.pack_into("<i", wide, 886, 2 * end - start)
    (tmp_path / "wide.cnt").write_bytes(wide)
    expected = open_recording(samples / "recordings/scan41_short.cnt").signal()
    np.testing.assert_array_equal(open_recording(tmp_path / "wide.cnt").signal(), expected)


def test_eeglab_opens_once_its_samples_are_beside_it(samples, tmp_path):
    path = shutil.copy(samples / "recordings/test_raw_h5.set", tmp_path)
    with pytest.raises(InputError, match=r"\.fdt"):
        open_recording(path)
    signal = np.random.default_rng(0).normal(size=(30504, 32)).astype("<f4")
    signal.tofile(tmp_path / "test_raw.fdt")
    np.testing.assert_allclose(open_recording(path).signal(), signal, rtol=1e-5)


def test_a_truncated_edf_is_refused(samples, tmp_path):
    (tmp_path / "a.edf").write_bytes((samples / "recordings/test.edf").read_bytes()[:500_000])
    with pytest.raises(InputError, match="cut short"):
        open_recording(tmp_path / "a.edf")


def test_the_times_of_fieldtrip_trials_are_not_taken_for_a_signal(tmp_path):
    trials = np.array([SIGNAL.T, SIGNAL.T, None], object)[:2]
    savemat(tmp_path / "a.mat", {"data": {"trial": trials, "time": np.ones((200, 100)), "fsample": 128}})
    with pytest.raises(InputError, match="it holds 2 trials"):
        open_recording(tmp_path / "a.mat")
