#!/usr/bin/env bash
# Installs what the tests need, then runs them. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/env.sh"
# kenlm compiles C++; its tests skip on a machine with no compiler.
if command -v c++ >/dev/null; then use_environment dev,kenlm; else use_environment dev; fi
cd "$root"
exec python -m pytest "$@"
