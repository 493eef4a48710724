"""What made a result."""

import platform
from collections.abc import Mapping
from importlib.metadata import distributions, version
from typing import Any

import yaml

from neuro2text.report.blocks import Block, Listing, Section

LIBRARIES = "torch lightning transformers numpy numba scipy scikit-learn mne braindecode speechbrain piper-tts"


def provenance(config: Mapping[str, Any], command: str) -> dict[str, Any]:
    libraries = {name: found.version for name in LIBRARIES.split() for found in distributions(name=name)}
    versions = {"python": platform.python_version(), **libraries}
    return {"version": version("neuro2text"), "versions": versions, "command": command, "config": config}


def provenance_section(results: Mapping[str, Any]) -> Section:
    versions = {"neuro2text": results["version"], **results["versions"]}
    blocks: list[Block] = [
        f"Command: {results['command']}",
        f"Data: {'simulated' if results['simulated'] else 'not marked as simulated'}.",
        "Versions: " + ", ".join(f"{name} {number}" for name, number in versions.items()) + ".",
        Listing("Every setting", yaml.safe_dump(results["config"], sort_keys=False, allow_unicode=True)),
    ]
    return Section("How this was made", blocks)
