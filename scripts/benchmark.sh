#!/usr/bin/env bash
# Prints every comparison in docs/benchmarks.md, and rescoring speed: scripts/benchmark.sh SAMPLES WORK
# Run it on a quiet Linux machine. The first run takes about 90 minutes and 14 GB, much of it for the peers.
set -euo pipefail
source "$(dirname "$0")/env.sh"
use_environment peers
export NEURO2TEXT_SAMPLES=${1:?name the folder of sample data} OMP_NUM_THREADS=1
work=${2:?name a folder to work in}
python "$root/scripts/benchmark_lm.py" "$1" "$work"
python "$root/scripts/benchmark_lm.py" "$1" "$work" --large
python "$root/scripts/benchmark_search.py" "$work/lm" "$1" "$work"
python "$root/scripts/benchmark_accuracy.py" "$work/lm" "$1" --scores "$work/gpt2_scores.json"
python "$root/scripts/benchmark_rescoring.py"
