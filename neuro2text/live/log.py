"""The only place where sentences are saved."""

import errno
import json
import logging
import os
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from neuro2text.errors import InputError
from neuro2text.live.events import Event, Sentence

OPENING = b'{"logged": '


class SentenceLog:
    """JSON lines that only their owner can read. An earlier log is added to, and any other file is refused."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists():
            if not path.is_file():
                raise InputError(f"{path}: this is not an ordinary file; name a file to write")
            with path.open("rb") as file:
                if file.read(len(OPENING)) not in (b"", OPENING):
                    raise InputError(f"{path}: this exists and is not a log of sentences; choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._append("")
        path.chmod(0o600)

    def show(self, event: Event, delay: float) -> None:
        if isinstance(event, Sentence) and (event.text or event.id):
            logged = datetime.now().astimezone().isoformat(timespec="milliseconds")
            row = {"logged": logged, **asdict(event), "id": event.id or logged, "delay": round(delay, 4)}
            try:
                self._append(json.dumps(row, ensure_ascii=False) + "\n")
            except OSError as error:  # a full disk must not take the person's voice away
                logging.getLogger(__name__).warning("%s: a sentence was not saved (%s)", self.path, error.strerror)

    def set_paused(self, paused: bool) -> None:
        """A pause leaves no trace."""

    def _append(self, line: str) -> None:
        with open(self.path, "ab", 0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            size, whole = file.tell(), line.encode()
            if file.write(whole) < len(whole):  # half a line would spoil the next one too
                file.truncate(size)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
