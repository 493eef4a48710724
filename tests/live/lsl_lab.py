"""A laboratory that goes wrong in every way, and `neuro2text live` reading it. Run by test_lsl.py, in its namespace."""

import contextlib
import io
import json
import os
import signal
import socket
import sys
import threading
import time

import numpy as np

assert [name for _, name in socket.if_nameindex()] == ["lo"], "liblsl listens on every interface"

import pylsl  # noqa: E402

from neuro2text.cli import main  # noqa: E402
from neuro2text.live import lsl  # noqa: E402
from neuro2text.live.sources import End, Samples  # noqa: E402

folder, signals = sys.argv[1], np.load(sys.argv[2])
command = ["live", "--model", f"{folder}/model", "--lm", f"{folder}/lm"]
lsl.STALL_SECONDS, lsl.GIVE_UP_SECONDS = 0.5, 1.0
heard, found = io.StringIO(), {}


def outlet(name, channels=42, rate=50):
    """The model's channels in reverse order, after one that it does not know."""
    info = pylsl.StreamInfo(name, "features", channels, rate, source_id="")
    info.set_channel_labels([f"c{index}" for index in reversed(range(channels))])
    return pylsl.StreamOutlet(info)


def wait_for(text):
    deadline = time.monotonic() + 60
    while text not in heard.getvalue():
        assert time.monotonic() < deadline, text
        time.sleep(0.02)


def laboratory():
    clock = pylsl.local_clock()

    def send(values, marker=True, lost=0):
        nonlocal clock
        stamps = clock + (1 + lost + np.arange(len(values))) / 50
        clock = stamps[-1]
        if marker:
            markers.push_sample(["go"], clock - 0.5)
        brain.push_chunk(np.pad(values, [(0, 0), (0, 1)])[:, ::-1].copy(), stamps.tolist())
        if marker:
            markers.push_sample(["stop"], clock)

    try:
        brain = outlet("the brain's")
        markers = pylsl.StreamOutlet(pylsl.StreamInfo("cues", "Markers", 1, 0, "string", ""))
        wait_for("Listening")
        send(signals["first"])
        wait_for("we need water")
        send(signals["faulty"], lost=7)
        wait_for("i want two books")
        send(signals["unfinished"], marker=False)
        wait_for("i need water")
        found["streams"] = sorted(info.name() for info in pylsl.resolve_streams(2))
        brain = None
        wait_for("is lost")
        brain = outlet("the brain's")
        wait_for("connected again")
        send(signals["last"])
        wait_for("we want water")
    finally:
        os.kill(os.getpid(), signal.SIGINT)


def frames_before_held_triggers():
    """A trigger channel holds a large code for five samples, twice."""
    streams = outlet("steady"), pylsl.StreamOutlet(pylsl.StreamInfo("trigger", "Markers", 1, 50, "int32", ""))
    source = lsl.LslSource("steady", [f"c{index}" for index in range(41)], 50, "trigger", "1048576")
    stamps, codes = pylsl.local_clock() + np.arange(40) / 50, np.tile(np.repeat([0, 1048576], [15, 5]), 2)
    streams[1].push_chunk(codes[:, None].tolist(), stamps.tolist())
    time.sleep(0.2)
    streams[0].push_chunk(np.zeros((40, 42), np.float32), stamps.tolist())
    frames, ends = 0, []
    for item in source:
        if isinstance(item, Samples):
            frames += len(item.values)
        elif isinstance(item, End) and item.cause == "stall":
            return ends
        elif isinstance(item, End):
            ends.append(frames)


with contextlib.redirect_stdout(heard), contextlib.redirect_stderr(heard):
    thread = threading.Thread(target=laboratory)
    thread.start()
    found["status"] = main([*command, "--lsl", "the brain's", "--markers", "cues", "--end-marker", "stop"])
    thread.join()
    unfit = [outlet("narrow", channels=8), outlet("fast", rate=1000), outlet("twin"), outlet("twin")]
    found["refusals"] = [main([*command, "--lsl", name]) for name in ("narrow", "fast", "twin")]
    found["refusals"].append(main([*command, "--lsl", "absent", "--wait", "1"]))
print(json.dumps(found | {"triggered": frames_before_held_triggers(), "heard": heard.getvalue()}))
