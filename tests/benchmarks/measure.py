"""Time, CPU and memory of whole commands."""

import json
import statistics
import subprocess
import sys
from typing import NamedTuple

# A process inherits its parent's peak memory, so a small one must stand between.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([time.perf_counter() - start, used.ru_utime + used.ru_stime, megabytes]))
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def cost(command, folder):
    ran = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *command], cwd=folder, capture_output=True, text=True, check=False
    )
    if ran.returncode:
        raise RuntimeError(ran.stderr[-3000:])
    return Cost(*json.loads(ran.stdout))


def race(*runners, rounds=7):
    """The median cost of each (command, folder), taken in turns after one round to warm up."""
    taken = [[cost(*runner) for runner in runners] for _ in range(rounds + 1)][1:]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*taken, strict=True)]


def add_peer(folder, requirements):
    """Into a folder of its own and without its pins, which would change foldseal's libraries."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*pip, *requirements.split()], check=True, capture_output=True)
    sys.path.append(str(folder))


def against(ours, theirs, peer):
    ratio = ours.seconds / theirs.seconds
    return f"{ours.seconds:.2f} s against {theirs.seconds:.2f} s for {peer}: {ratio:.2f}× the time"


def peaks(folder):
    """For each stage of the runs there, the most bytes of memory that any of its jobs took."""
    most = {}
    for path in folder.glob("results/*/attempts/**/attempt.json"):
        attempt = json.loads(path.read_text())
        most[attempt["stage"]] = max(most.get(attempt["stage"], 0), attempt["peak_memory_bytes"])
    return most
