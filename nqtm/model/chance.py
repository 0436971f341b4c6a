"""The random numbers of one fit. The global generators are never touched."""

import numpy as np
import torch
from torch import Tensor

from nqtm.model.bags import Rows


class Chance:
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
