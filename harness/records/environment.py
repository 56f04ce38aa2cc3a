"""What a result was computed with. It names no user, host or path, since records are meant to be shared."""

import platform
import subprocess
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil
from pydantic import BaseModel

import harness
from harness._support.machine import usable_cores, usable_threads

_PACKAGES = ("torch", "transformers", "tokenizers", "peft", "numpy", "scikit-learn", "bm25s", "mlflow")


class Environment(BaseModel):
    """The software and the machine. `threads` is fewer than `cores` where workers divide them."""

    harness: str
    commit: str | None
    python: str
    system: str
    processor: str
    cores: int
    threads: int | None = None
    memory_bytes: int
    gpu: str | None
    packages: dict[str, str]

    def rounding_factors(self) -> dict[str, str]:
        """By name, those facts that can change how a computation rounds."""
        threads = self.threads or self.cores
        return {"processor": self.processor, "GPU": self.gpu or "none", "threads": str(threads), **self.packages}


@cache  # the code that runs is the one that was imported
def _commit() -> str | None:
    checkout = Path(harness.__file__).parent.parent
    if not (checkout / ".git").exists():
        return None
    try:
        command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=12"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


@cache
def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions


def current_environment() -> Environment:
    torch = sys.modules.get("torch")
    return Environment(
        harness=harness.__version__,
        commit=_commit(),
        python=platform.python_version(),
        system=f"{platform.system()} {platform.machine()}",
        processor=_processor(),
        cores=usable_cores(),
        threads=usable_threads(),
        memory_bytes=psutil.virtual_memory().total,
        gpu=torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else None,
        packages=_versions(),
    )
