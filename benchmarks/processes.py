"""Starting Sartor's processes, and reading their peak memory."""

import os
import subprocess
import sys
from contextlib import contextmanager

SARTOR = [sys.executable, "-m", "sartor_cli"]
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def start(command, **environment):
    environment = os.environ | {"SARTOR_LOG_LEVEL": "WARNING"} | environment
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, env=environment)


def reap(process):
    """Waits for a process, and returns its peak resident memory in GB."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss * MAXRSS_BYTES / 1e9


@contextmanager
def served(*groups, settings=None):
    """Each group of services in a process, the orchestrator's last. Yields its address, and a dict for their peaks."""
    processes, addresses, peaks = {}, {}, {}
    try:
        for group in groups:
            own = addresses | (settings or {}).get(group[0], {})
            processes[group[0]] = process = start([*SARTOR, "serve", *group, "--listen", "127.0.0.1:0"], **own)
            address = next(line for line in process.stdout if line.startswith("Serving")).split()[-1]
            addresses |= {f"SARTOR_{name.upper()}_ADDRESS": address for name in group}
        yield address, peaks
    finally:
        for name, process in reversed(processes.items()):
            process.terminate()
            peaks[name] = reap(process)
