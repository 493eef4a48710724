"""`neuro2text lm`."""

from neuro2text.cli import Commands


def register(commands: Commands) -> None:
    commands.add_parser("lm", help="build, import, export and prune language models")
