"""Devices, precision and processes."""

import logging
import os
import signal
import sys
import warnings
from pathlib import Path

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy, Strategy
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch.multiprocessing import ProcessRaisedException

from neuro2text.errors import InputError
from neuro2text.io.drafts import scratch_folder
from neuro2text.training.config import TrainConfig

CPU_BF16_PARAMETERS = 10_000_000  # a smaller model's matrices are too small to repay the casts


def uses_cuda(config: TrainConfig) -> bool:
    if config.device != "cuda":
        return config.device == "auto" and torch.cuda.is_available()
    if not torch.cuda.is_available():
        raise InputError("device: cuda was asked for, and PyTorch finds no GPU")
    return True


def uses_bf16(config: TrainConfig, parameters: int) -> bool:
    if config.precision != "auto":
        return config.precision == "bf16"
    if uses_cuda(config):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return parameters >= CPU_BF16_PARAMETERS and torch.cpu._is_avx512_bf16_supported()


class LocalProcesses(DDPStrategy):
    """DDP on one machine. The processes meet through a file and talk on loopback, so no port opens to the network."""

    def __init__(self, meeting_place: Path) -> None:
        super().__init__(start_method="spawn", cluster_environment=LightningEnvironment())
        self.meeting_place = meeting_place

    def setup_distributed(self) -> None:
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(variable, "lo0" if sys.platform == "darwin" else "lo")
        self.set_world_ranks()
        backend, address = self._get_process_group_backend(), self.meeting_place.as_uri()
        torch.distributed.init_process_group(backend, address, world_size=self.world_size, rank=self.global_rank)
        super().setup_distributed()


def fit(loop: lightning.LightningModule, config: TrainConfig) -> bool:
    """Runs the loop, and says whether this process should save the result."""
    cuda, processes = uses_cuda(config), config.devices * config.nodes
    if cuda and config.devices > torch.cuda.device_count():
        raise InputError(f"devices: {config.devices} were asked for, and there are {torch.cuda.device_count()} GPUs")
    several_tasks = SLURMEnvironment.detect() and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1
    launched = processes > 1 and (TorchElasticEnvironment.detect() or several_tasks)
    if config.nodes > 1 and not launched:
        raise InputError("nodes: start a run on several nodes with torchrun or srun")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with scratch_folder() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on loaders and loggers that are ours to set
        strategy: str | Strategy = "ddp" if launched else "auto"
        if processes > 1 and not launched:
            strategy = LocalProcesses(scratch / "meeting")
        trainer = lightning.Trainer(
            accelerator="cuda" if cuda else "cpu",
            devices=config.devices,
            num_nodes=config.nodes,
            strategy=strategy,
            plugins=None if processes > 1 else LightningEnvironment(),  # a lone process ignores any cluster around it
            precision="bf16-mixed" if config.precision == "bf16" else "32-true",
            max_epochs=1,
            barebones=True,
            use_distributed_sampler=False,
            default_root_dir=scratch,
        )
        try:
            trainer.fit(loop)
        except SIGTERMException:  # would exit with status 0, as if the model had been saved
            raise SystemExit(128 + signal.SIGTERM) from None
        except ProcessRaisedException as error:
            _, ours, message = str(error).strip().rpartition(f"{InputError.__name__}: ")
            if ours:
                raise InputError(message) from error
            raise
    return trainer.is_global_zero
