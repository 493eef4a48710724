"""Real liblsl binds every interface whatever its config says, so it runs only in a namespace with loopback alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

CONFINED = "unshare --map-root-user --net sh -c 'ip link set lo up && exec \"$@\"' sh"
CONFIG = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
[lab]
KnownPeers = {127.0.0.1}
"""


def confined(*command, **options):
    return subprocess.run(
        ["sh", "-c", f'exec {CONFINED} "$@"', "sh", *command], capture_output=True, text=True, **options
    )


def test_a_faulty_stream_is_reported_and_decoding_goes_on(folder, say, tmp_path):
    if len(confined("ip", "-oneline", "link").stdout.splitlines()) != 1:
        pytest.skip("cannot make a network namespace that has only loopback")
    faulty = say("i want two books", rest=1.5)
    faulty[10:20, 3] = np.nan
    sentences = {"first": say("we need water"), "unfinished": say("i need water"), "last": say("we want water")}
    np.savez(tmp_path / "signals.npz", faulty=faulty, **sentences)
    (tmp_path / "lsl.cfg").write_text(CONFIG)
    lab = [sys.executable, Path(__file__).with_name("lsl_lab.py"), folder, tmp_path / "signals.npz"]
    done = confined(*lab, env=os.environ | {"LSLAPICFG": str(tmp_path / "lsl.cfg")}, timeout=300)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    lines = found["heard"].splitlines()
    assert [line for line in lines if line.startswith(("i ", "we "))] == [
        "we need water",
        "i want two books",
        "i need water",
        "we want water",
    ]
    for report in ("dropped: 7 ", "NaN", "clean again", "has stalled", "is lost", "connected again", "is back"):
        assert report in found["heard"]
    assert found["streams"] == ["cues", "the brain's"]  # none is the product's
    assert (found["status"], found["refusals"]) == (0, [1] * 4)
    assert found["triggered"] == pytest.approx([16, 36], abs=1)
    errors = [line for line in lines if "error:" in line]
    for line, cause in zip(errors, ("8 channels", "1000 Hz", "2 streams", "'narrow', 'twin'"), strict=True):
        assert cause in line
