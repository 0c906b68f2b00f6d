"""Time a fresh process."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

import psutil


class Timing(NamedTuple):
    """`memory` is the peak of resident bytes, less mapped files where the system tells them apart."""

    seconds: float
    memory: int

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.memory / 1e9:.2f} GB"


def time_process(*arguments, cache=None):
    """Run Python with these arguments. Exit status 1 is `check`'s way of reporting, and so counts as done."""
    environment = os.environ | ({"BEE_AUDIT_CACHE": str(cache)} if cache else {})
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.02)
    if process.returncode > ("check" in arguments):
        sys.exit(f"{arguments} exited with {process.returncode}")
    return Timing(time.perf_counter() - start, peak)
