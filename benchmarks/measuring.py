"""Whole-process timing, and where the real data is."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PROSPECT = [sys.executable, "-m", "prospect"]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def real_data():
    folder = Path(os.environ.get("PROSPECT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        raise SystemExit(f"{folder} is missing. Set PROSPECT_TEST_DATA to the folder of public data.")
    return folder


def measure(*command):
    """Wall time, and the peak resident memory of the process and all its children together."""
    import psutil

    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.1):
                raise SystemExit(f"Failed: {command}")
            return Cost(time.perf_counter() - start, peak / 1e9)


def verdict(met):
    return "met" if met else "MISSED"
