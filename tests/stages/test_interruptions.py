import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "check_interruptions.py"


def test_every_stage_survives_signals_a_full_disk_and_a_second_run():
    """The script forks, so it needs a process of its own. By hand it also runs the slower kinds of recipe."""
    done = subprocess.run([sys.executable, SCRIPT, "text", "--points", "1"], capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"text, stage {n} of 8: 0 faults" for n in range(1, 9)], done.stderr
