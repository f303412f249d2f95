"""Device names, and whether this machine has the device."""

import re

from emotune.records.errors import OptionError, require_extra


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", device):
        raise OptionError(f"Unknown device {device!r}. Choose one of: cpu, cuda, cuda:N.")


def require_device(device: str) -> None:
    """Asked only where the work is done, since a cluster's client needs no GPU."""
    check_device_name(device)
    if device == "cpu":
        return
    require_extra("torch", f"The device {device}", "torch", "transformers")
    import torch

    if (torch.device(device).index or 0) >= (count := torch.cuda.device_count()):
        remedy = "check nvidia-smi and CUDA_VISIBLE_DEVICES" if torch.version.cuda else "install a CUDA build of it"
        raise OptionError(
            f"There is no device {device}: PyTorch {torch.__version__} finds {count} GPUs. "
            f"Use the device cpu, or {remedy}."
        )
