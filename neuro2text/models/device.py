"""Where models run. Apart from `model`, so that the rescorer can ask without importing the corpus store."""

import torch


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
