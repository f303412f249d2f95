"""Running a network on pieces of different lengths."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from emotune.features.pytorch.encoder import Piece
from emotune.features.variants import Variant
from emotune.records.errors import EmotuneError, ModelError

# cuDNN's attention is left out: it compiles a plan for every new shape, and here each batch has one.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Network(nn.Module, ABC):
    """`batch_frames` is the size of a batch on a GPU, padding included. It is halved whenever memory runs out."""

    batch_frames: int

    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.variant = variant
        self.device, self.dtype = torch.device("cpu"), torch.float32
        self._gpu = threading.Lock()
        self._usual_threads = torch.get_num_threads()

    @abstractmethod
    def forward(self, inputs: Sequence[Any]) -> Tensor:
        """Shaped (pieces, pooled layers x width). Padding is masked, so no piece hears another or its length."""

    def fill(self, weights: Mapping[str, Tensor]) -> None:
        """Every parameter must be there: one left at random would give features that only look right."""
        try:
            missing = self.load_state_dict(weights, strict=False, assign=True).missing_keys
        except RuntimeError as error:
            missing = [str(error).splitlines()[1].strip()]
        if missing:
            raise ModelError(
                f"The weights of {self.variant.source} do not fit its config.json ({missing[0]}). "
                "Save the model again with transformers."
            )

    def placed_on(self, device: str) -> Self:
        self.device = torch.device(device)
        self.dtype = torch.float16 if self.device.type == "cuda" else torch.float32
        with self._memory_explained():
            return self.to(self.device, self.dtype).eval()

    @torch.inference_mode()
    def means(self, pieces: Sequence[Piece]) -> np.ndarray:
        if self.device.type == "cpu":
            # Alone and on one core, a clip gets the same bits wherever it runs. Other clips use the other cores.
            torch.set_num_threads(1)
            try:
                return self.in_batches(pieces, 0)
            finally:
                torch.set_num_threads(self._usual_threads)
        with self._gpu, self._memory_explained(), sdpa_kernel(_ATTENTION):
            while self.batch_frames > max(piece.frames for piece in pieces):
                try:
                    return self.in_batches(pieces, self.batch_frames)
                except torch.OutOfMemoryError:
                    self.batch_frames //= 2
            return self.in_batches(pieces, 0)

    def in_batches(self, pieces: Sequence[Piece], batch_frames: int) -> np.ndarray:
        """Longest first. Nothing waits for the GPU until the end, so it works while the next batch is put together."""
        order = sorted(range(len(pieces)), key=lambda row: -pieces[row].frames)
        means, first = [], 0
        while first < len(order):
            rows = order[first : (first := first + max(batch_frames // pieces[order[first]].frames, 1))]
            means.append(self([pieces[row].inputs for row in rows]))
        return torch.cat(means).cpu().numpy()[np.argsort(order)]

    def padded(self, arrays: Sequence[np.ndarray], fill: float = 0, multiple: int = 1) -> Tensor:
        """One tensor on the device, whose second axis fits the longest array."""
        length = -(-max(map(len, arrays)) // multiple) * multiple
        batch = torch.empty(
            (len(arrays), length, *arrays[0].shape[1:]),
            dtype=getattr(torch, arrays[0].dtype.name),
            pin_memory=self.device.type == "cuda",
        )
        rows = batch.numpy()
        rows.fill(fill)
        for row, array in zip(rows, arrays, strict=True):
            row[: len(array)] = array
        return batch.to(self.device, non_blocking=True)

    @contextmanager
    def _memory_explained(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise EmotuneError(
                f"{self.device} has too little free memory for {self.variant.name}. "
                "Free some, choose a smaller encoder, or use the device cpu."
            ) from error


def pooled(frames: Tensor, weights: Tensor) -> Tensor:
    """The weighted sum over time of the standardised frames."""
    return (weights[:, None] @ standardised(frames))[:, 0]


def standardised(frames: Tensor) -> Tensor:
    """Each frame across its width, in float32."""
    return nn.functional.layer_norm(frames.float(), frames.shape[-1:])


def frames_of(output: Tensor | tuple[Tensor, ...]) -> Tensor:
    """A layer's frames, which some of transformers' layers return in a tuple."""
    return output[0] if isinstance(output, tuple) else output
