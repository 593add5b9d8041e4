"""Why there is no usable NVIDIA GPU, and what would mend that."""

import ctypes
import re
import sys
import warnings
from typing import NamedTuple

import torch

from gobblers._base import command_line


class Trouble(NamedTuple):
    """A missing piece."""

    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}"


def driver_version() -> tuple[int, int] | None:
    """The newest CUDA that the NVIDIA driver can run, or None if there is no driver."""
    version = ctypes.c_int()
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    driver.cuDriverGetVersion(ctypes.byref(version))
    return (version.value // 1000, version.value % 1000 // 10) if version.value else None


def cuda_extra(cuda: int | None = None) -> str:
    """The extra whose NVIDIA libraries go with a major version of CUDA, by default torch's."""
    return (
        "cuda12" if (cuda or int((torch.version.cuda or "13").partition(".")[0])) < 13 else "cuda"
    )


def install_extra(cuda: int | None = None) -> str:
    """The command that installs that extra, in a Gobblers checkout."""
    return command_line(sys.executable, "-m", "pip", "install", f".[{cuda_extra(cuda)}]")


def _reinstall(cuda: int) -> str:
    index = f"https://download.pytorch.org/whl/{'cu130' if cuda >= 13 else 'cu126'}"
    wanted = f"torch=={torch.__version__.partition('+')[0]}"
    words = ("-m", "pip", "install", "--force-reinstall", wanted, "--index-url", index)
    return f"{command_line(sys.executable, *words)} && {install_extra(cuda)}"


def cuda_trouble(index: int = 0) -> Trouble | None:
    """Why torch cannot use that CUDA device, or None if it can."""
    with warnings.catch_warnings(action="ignore"):  # torch's own are about the same causes
        if torch.cuda.is_available():
            return _card_trouble(index)
    built, driver = torch.version.cuda, driver_version()
    if driver is None:
        cause, remedy = "no NVIDIA driver is installed", "install driver 580 or later"
        if not built:
            return Trouble(
                f"{cause}, and torch is a CPU build", f"{remedy}, and run: {_reinstall(13)}"
            )
        return Trouble(cause, remedy)
    if not built:
        return Trouble("torch is a CPU build", f"run: {_reinstall(driver[0])}")
    if driver[0] < int(built.partition(".")[0]):
        cause = (
            f"the driver is too old: it runs CUDA {driver[0]}.{driver[1]} and torch needs {built}"
        )
        return Trouble(cause, "update it" + f", or run: {_reinstall(12)}" * (driver[0] == 12))
    return Trouble("the driver shows no GPU", "check nvidia-smi and CUDA_VISIBLE_DEVICES")


def _card_trouble(index: int) -> Trouble | None:
    if index >= (count := torch.cuda.device_count()):
        return Trouble(f"torch finds {count} CUDA devices", "they are numbered from 0")
    major, minor = torch.cuda.get_device_capability(index)
    built_for = [int(n) for name in torch.cuda.get_arch_list() for n in re.findall(r"_(\d+)", name)]
    if 10 * major + minor < (oldest := min(built_for, default=0)):
        cause = f"the card is too old: it is sm_{major}{minor} and torch needs sm_{oldest}"
        return Trouble(cause, f"an older CUDA may serve it: {_reinstall(12)}")
    return None
