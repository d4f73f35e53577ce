"""Which device runs the networks, why, and in what precision."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sim2real_endo.errors import UserError

_HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_OR_CPU = "To work without the GPU, give --device cpu."


@dataclass(frozen=True)
class Device:
    name: str
    """As PyTorch spells it: cpu, mps or cuda:0."""
    description: str = ""
    reason: str = ""
    precision: str = "fp32"

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    @property
    def summary(self) -> str:
        return f"Using {self.description} in {self.precision}, because {self.reason}."

    @property
    def layout(self) -> torch.memory_format:
        # Several releases of PyTorch get channels-last wrong on MPS.
        return torch.contiguous_format if self.kind == "mps" else torch.channels_last

    def place(self, module: nn.Module) -> None:
        module.to(self.name, memory_format=self.layout)  # type: ignore[call-overload]

    def autocast(self) -> AbstractContextManager[Any]:
        if self.precision == "fp32":
            return nullcontext()
        # Cached casts would go stale in a CUDA graph.
        return torch.autocast(self.kind, _HALF_TYPES[self.precision], cache_enabled=False)


@cache
def constant(values: tuple, device: torch.device) -> Tensor:
    """A tensor that is sent to the device only once, since a CUDA graph cannot copy from the host."""
    return torch.tensor(values, dtype=torch.float32, device=device)


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA has a class for it.
    phrases = ("out of memory", "can't allocate memory", "not enough memory", "ALLOC_FAILED")
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)


@contextmanager
def explaining_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise UserError(f"The device ran out of memory. {advice}") from None
        raise


def probe_device(requested: str = "auto", precision: str = "auto") -> Device:
    """Choose a device and run a convolution on it. A GPU that is there but does not work is an error."""
    if requested == "cpu":
        device = _cpu("it was asked for", precision)
    elif requested != "mps" and torch.cuda.is_available():
        device = _cuda(precision)
    elif requested != "cuda" and torch.backends.mps.is_available():
        if precision not in ("auto", "fp32"):
            raise UserError("Apple's GPUs are used in fp32 only. Omit --precision.")
        device = Device("mps", "Apple's GPU (MPS)", "it is there and works")
    elif requested == "mps":
        raise UserError(f"PyTorch finds no Apple GPU; MPS needs macOS 12.3 or later. {_OR_CPU}")
    elif requested == "auto" and os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        device = _cpu("CUDA_VISIBLE_DEVICES hides every GPU", precision)
    elif _has_nvidia_gpu():
        fault = (
            f"needs a working driver for CUDA {torch.version.cuda}" if torch.version.cuda else "is built without CUDA"
        )
        raise UserError(
            f"This computer has an NVIDIA GPU, but PyTorch {torch.__version__} cannot use it: it {fault}. "
            f"Install a build of PyTorch that suits the driver (pytorch.org), or update the driver. {_OR_CPU}"
        )
    elif requested == "cuda":
        raise UserError(f"No NVIDIA GPU was found. {_OR_CPU}")
    else:
        device = _cpu("no NVIDIA or Apple GPU was found", precision)
    _run_kernel(device)
    return device


def _cpu(reason: str, precision: str) -> Device:
    if precision == "auto":
        # Without these instructions bf16 is emulated, several times slower than fp32. PyTorch 2.2 cannot tell.
        precision = "bf16" if getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() else "fp32"
    return Device("cpu", f"the CPU (threads: {torch.get_num_threads()})", reason, precision)


def _cuda(precision: str) -> Device:
    index = int(os.environ.get("LOCAL_RANK", 0))
    if index >= torch.cuda.device_count():
        raise UserError(
            f"This computer has {torch.cuda.device_count()} GPUs. Give torchrun no more processes than that."
        )
    try:
        torch.cuda.set_device(index)
        card = torch.cuda.get_device_properties(index)
    except RuntimeError as error:
        raise _unusable("The GPU", error) from None
    if precision == "auto":
        precision = "bf16" if card.major >= 8 else "fp16" if card.major == 7 else "fp32"
    return Device(
        f"cuda:{index}", f"{card.name} ({card.total_memory / 2**30:.0f} GB)", "it is there and works", precision
    )


def _has_nvidia_gpu() -> bool:
    if Path("/dev/nvidia0").exists():
        return True
    tool = shutil.which("nvidia-smi")
    return tool is not None and b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True, check=False).stdout


def _run_kernel(device: Device) -> None:
    try:
        ones = torch.ones(8, 8, 3, 3, device=device.name)
        with device.autocast():
            total = nn.functional.conv2d(ones, ones).float().mean().item()
        if total != 8 * 3 * 3:
            raise RuntimeError("a test convolution gave a wrong result")
    except RuntimeError as error:
        raise _unusable(device.description, error) from None


def _unusable(description: str, error: RuntimeError) -> UserError:
    return UserError(
        f"{description} does not work with PyTorch {torch.__version__}: {str(error).splitlines()[0].rstrip('.')}. "
        f"Close other programs that use it, or install a build of PyTorch that supports it (pytorch.org). {_OR_CPU}"
    )
