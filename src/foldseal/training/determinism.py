"""Torch set up so that a fit on the CPU is a function of its key."""

import os
import random
from dataclasses import dataclass

import numpy as np
import torch

from foldseal.training.devices import require_device
from foldseal.training.seeding import seed_global_streams
from foldseal.training.state import State


def set_up(seed: int, threads: int, device: str) -> "GlobalStreams":
    """Before a fit. Returns the callback that it needs in order to resume."""
    configure_torch(seed, threads, device)
    return GlobalStreams(device)


def configure_torch(seed: int, threads: int, device: str) -> None:
    """Fix the threads, ask for deterministic kernels and seed the global streams. Refuse a missing GPU."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    require_device(device, "options.device")
    torch.set_num_threads(threads)
    # Some GPU kernels have no deterministic form, and a run on one promises no bit equality.
    torch.set_deterministic_debug_mode("error" if device == "cpu" else "warn")
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    seed_global_streams(seed, with_torch=True)


@dataclass(frozen=True)
class GlobalStreams:
    """A callback that does nothing but carry the global random streams through a checkpoint."""

    device: str = "cpu"

    def __call__(self, learner: object, history: object) -> None:
        return None

    def state(self) -> State:
        cuda = torch.cuda.get_rng_state_all() if self.device == "cuda" else []
        numpy = np.random.get_state()  # noqa: NPY002
        return {"python": random.getstate(), "numpy": numpy, "torch": torch.get_rng_state(), "cuda": cuda}

    def restore(self, state: State) -> None:
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])  # noqa: NPY002
        torch.set_rng_state(torch.as_tensor(state["torch"]).clone())
        visible = state["cuda"][: torch.cuda.device_count()]  # the host that saved it may have shown more
        torch.cuda.set_rng_state_all([torch.as_tensor(stream).clone() for stream in visible])
