# Sourced by the other scripts. `use_environment [EXTRAS]` installs the project into .venv when needed, and activates it.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

use_environment() {
    local extras=${1:-} venv=${NEURO2TEXT_VENV:-$root/.venv} python=${PYTHON:-python3}
    local stamp=$venv/installed-${extras:-core}.toml
    if ! cmp -s "$root/pyproject.toml" "$stamp"; then
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
            echo "neuro2text needs Python 3.11 or newer: set PYTHON to one" >&2
            return 1
        }
        [ -x "$venv/bin/python" ] || "$python" -m venv "$venv"
        "$venv/bin/python" -m pip install --editable "$root${extras:+[$extras]}" >&2
        cp "$root/pyproject.toml" "$stamp"
    fi
    export PATH=$venv/bin:$PATH
}
