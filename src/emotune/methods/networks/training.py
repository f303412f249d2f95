"""The one loop that trains every network."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from emotune.methods.base import Count, Rule
from emotune.methods.staged import StagedMethod
from emotune.records.errors import OptionError
from emotune.records.runtime import Progress, no_progress

_MIN_BATCHES = 4
_WARM_UP = 0.1
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "fused": True, "amsgrad": False, "maximize": False}

_DEVICE_NAME = re.compile(r"auto|cpu|cuda(:\d{1,2})?")
Device = Annotated[str, Rule("auto, cpu, cuda or cuda:N", lambda name: bool(_DEVICE_NAME.fullmatch(str(name))))]


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkMethod(StagedMethod):
    """Settings that every network has.

    device: "cpu", "cuda", or "auto" for CUDA when it is there.
    batch_size: clips a step. A small corpus is still cut into four batches, so that it gets enough steps.
    """

    device: Device = "auto"
    batch_size: Count = 128

    def trainer(self, progress: Progress) -> Trainer:
        return Trainer(self.device, self.random_state, self.batch_size, progress)


@dataclass(frozen=True)
class Schedule:
    """AdamW, with a rate that rises for a tenth of the steps and then falls to zero along a cosine."""

    epochs: int
    learning_rate: float
    weight_decay: float = 0.0

    def rate(self, done: float) -> float:
        return self.learning_rate * min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


class _AdamW:
    """PyTorch's own class would import its compiler, which takes longer than training a small network does."""

    def __init__(self, parameters: Sequence[Tensor], weight_decay: float) -> None:
        self._weight_decay = weight_decay
        self._states = [
            (each, torch.zeros_like(each), torch.zeros_like(each), each.new_zeros(())) for each in parameters
        ]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Use up the parameters' gradients."""
        moving = [(each, each.grad, *state) for each, *state in self._states if each.grad is not None]
        parameters, gradients, means, squares, steps = ([each[part] for each in moving] for part in range(5))
        adamw(parameters, gradients, means, squares, [], steps, lr=rate, weight_decay=self._weight_decay, **_ADAM)
        for each in parameters:
            each.grad = None


class Trainer:
    """A device, the only source of random numbers, and the loop."""

    def __init__(
        self, device: str = "cpu", seed: int | None = 0, batch_size: int = 64, progress: Progress = no_progress
    ) -> None:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        self.device = torch.device(device)
        if self.device.type == "cuda" and (self.device.index or 0) >= torch.cuda.device_count():
            raise OptionError(
                f"PyTorch finds no device {device!r}. Use the device cpu, or install a CUDA build of PyTorch."
            )
        self.generator = torch.Generator(self.device).manual_seed(int(np.random.default_rng(seed).integers(2**63)))
        self.batch_size = batch_size
        self.progress = progress

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float32, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, dtype=torch.float32, device=self.device)

    def run(
        self,
        task: str,
        parameters: Sequence[Tensor],
        set_gradients: Callable[[Tensor], None],
        rows: int,
        schedule: Schedule,
        weights: Tensor | None = None,
    ) -> None:
        """Train in place. `set_gradients` is given a batch's row numbers, and leaves a gradient on each parameter.

        An epoch visits each row once or, with `weights`, as many rows in proportion to them.
        """
        optimiser = _AdamW(parameters, schedule.weight_decay)
        batches = min(rows, max(_MIN_BATCHES, math.ceil(rows / self.batch_size)))
        for epoch in range(schedule.epochs):
            self.progress(task, epoch, schedule.epochs)
            order = torch.randperm(rows, generator=self.generator, device=self.device)
            if weights is not None:
                order = self._evenly_drawn(weights)[order]
            for step, batch in enumerate(order.tensor_split(batches)):
                with torch.enable_grad():
                    set_gradients(batch)
                optimiser.step(schedule.rate((epoch + (step + 0.5) / batches) / schedule.epochs))
        if not all(parameter.isfinite().all() for parameter in parameters):
            raise OptionError(f"{task} diverged at the learning rate {schedule.learning_rate}. Give a lower one.")
        if schedule.epochs:
            self.progress(task, schedule.epochs, schedule.epochs)

    def _evenly_drawn(self, weights: Tensor) -> Tensor:
        """Systematic sampling: each row comes up as often as its weight says, give or take less than one."""
        edges = weights.cumsum(0) * (len(weights) / weights.sum())
        marks = torch.arange(len(weights), device=self.device) + self.uniform(1)
        return torch.searchsorted(edges, marks).clamp_(max=len(weights) - 1)
