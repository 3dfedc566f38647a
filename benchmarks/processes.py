"""Starting Sartor's processes, and reading their peak memory, which needs Linux."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

SARTOR = [sys.executable, "-m", "sartor_cli"]


def start(arguments, **environment):
    environment = os.environ | {"SARTOR_LOG_LEVEL": "WARNING"} | environment
    return subprocess.Popen([*SARTOR, *map(str, arguments)], stdout=subprocess.PIPE, text=True, env=environment)


def peak_gb(process):
    """Not `ru_maxrss`, which starts at the parent's."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e9 if found else 0.0


def run(arguments):
    """The seconds that a whole command takes, and its peak memory."""
    begun, peak = time.monotonic(), 0.0
    with start(arguments) as process:
        while process.poll() is None:
            peak = max(peak, peak_gb(process))
            time.sleep(0.02)
    if process.returncode:
        sys.exit(f"`sartor {arguments[0]}` failed with exit status {process.returncode}.")
    return time.monotonic() - begun, peak


@contextmanager
def served(*groups, settings=None):
    """Each group of services in a process, the orchestrator's last. Yields its address, and a dict for their peaks."""
    processes, addresses, peaks = {}, {}, {}
    try:
        for group in groups:
            own = addresses | (settings or {}).get(group[0], {})
            processes[group[0]] = process = start(["serve", *group, "--listen", "127.0.0.1:0"], **own)
            address = next(line for line in process.stdout if line.startswith("Serving")).split()[-1]
            addresses |= {f"SARTOR_{name.upper()}_ADDRESS": address for name in group}
        yield address, peaks
    finally:
        for name, process in reversed(processes.items()):
            peaks[name] = peak_gb(process)
            process.terminate()
            process.wait()
