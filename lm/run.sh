#!/usr/bin/env bash
# Builds a language model: lm/run.sh TEXT... --out LM [--config lm/conf/NAME.yaml] [other `neuro2text lm build` options]
set -euo pipefail
source "$(dirname "$0")/../scripts/env.sh"
use_environment
exec neuro2text lm build --config "$root/lm/conf/default.yaml" "$@"
