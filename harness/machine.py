"""What this process may use."""

import os


def usable_cores() -> int:
    """Under a scheduler such as Slurm, only the cores that were granted."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
