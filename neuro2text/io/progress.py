"""Progress bars that stay out of the way of short jobs and log files."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> "tqdm[Any]":
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(items, desc=description, delay=2, mininterval=interval, leave=False, **options)
