import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def samples():
    """The folder of real sample data, which the repository does not ship."""
    if not os.environ.get("NEURO2TEXT_SAMPLES"):
        pytest.skip("NEURO2TEXT_SAMPLES is not set")
    return Path(os.environ["NEURO2TEXT_SAMPLES"])
