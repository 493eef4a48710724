#!/usr/bin/env bash
# Installs what the tests need, then runs them on every core. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/env.sh"
# kenlm compiles C++; its tests skip on a machine with no compiler.
extras=dev,slurm,tensorboard,tts
if command -v c++ >/dev/null; then extras+=,kenlm; fi
use_environment $extras
cd "$root"
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
exec python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile "$@"
