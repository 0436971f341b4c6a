"""The device to train on, and a fit's random numbers there. The global generators are never touched."""

import logging
import re

import numpy as np
import torch
from torch import Tensor

from nqtm.errors import InputError
from nqtm.model.bags import Rows


def resolve_device(name: str) -> torch.device:
    """The device that `name` means on this machine: auto is CUDA where that works, and else the CPU."""
    if name == "auto":
        fault = _fault("cuda") if torch.cuda.is_available() else ""
        if fault:
            logging.getLogger(__name__).warning("Training on the CPU, since torch cannot use the GPU (%s).", fault)
        return torch.device("cuda" if fault is None else "cpu")
    found = re.fullmatch(r"cpu|cuda(?::(0|[1-9][0-9]*))?", str(name))
    if found is None:
        raise InputError(f"The device {name!r} is unknown: use auto, cpu, cuda or cuda:N.")
    if found[0] != "cpu" and int(found[1] or 0) >= (count := torch.cuda.device_count()):
        cure = f"one up to cuda:{count - 1}" if count else "the device cpu, or install a CUDA build of torch"
        raise InputError(f"The device {name} is not there, as torch sees {count} CUDA devices: use {cure}.")
    if found[0] != "cpu" and (fault := _fault(name)):
        raise InputError(f"torch cannot use {name} ({fault}): use the device cpu, or a build of torch for this card.")
    return torch.device(name)


def _fault(name: str) -> str | None:
    """Why a sum fails there. torch also counts as available a card that its build has no kernels for."""
    try:
        torch.ones(2, device=name).sum().item()
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


class Randomness:
    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        self.host = np.random.default_rng(seed)
        # The meta device, on which tests prove that a step reads nothing back, has no generator of its own.
        self.generator = torch.Generator("cpu" if device.type == "meta" else device).manual_seed(seed)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def integers(self, below: int, *shape: int) -> Tensor:
        return torch.randint(below, shape, generator=self.generator, device=self.device)

    def sample(self, population: int, at_most: int) -> Rows:
        """Distinct rows, in random order."""
        return self.host.permutation(population)[:at_most]
