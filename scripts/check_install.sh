#!/usr/bin/env bash
# Installs the last commit into a new environment with no compiler in reach, and runs the demo outside the checkout:
#   [PYTHON=python3.13] scripts/check_install.sh wheel|git WORK [EXTRAS]
set -euo pipefail
source "$(dirname "$0")/env.sh"
mkdir "${2:?name a new folder to work in}" && cd "$2"
"${PYTHON:-python3}" -m venv venv
ln -s "$(command -v git)" venv/bin/git
export PATH=$PWD/venv/bin
source=git+file://localhost$root
if [ "$1" = wheel ]; then
    pip wheel --no-deps "$source"
    source=file://$PWD/$(echo neuro2text-*.whl)
fi
pip install "neuro2text${3:+[$3]} @ $source"
neuro2text run demo
