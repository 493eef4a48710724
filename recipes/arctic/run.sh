#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/../../scripts/env.sh"
use_environment tts
exec neuro2text run arctic "$@"
