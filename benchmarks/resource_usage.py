"""Run the command in the arguments, and print its resource usage as JSON.

A child process inherits its parent's peak memory, so the parent must be a minimal process such as this one.
"""

import json
import resource
import subprocess
import sys
import time


def get_peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    # ru_maxrss is in bytes on macOS, and in kibibytes on Linux.
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


if __name__ == "__main__":
    start = time.perf_counter()
    exit_code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
    wall_seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    times = {"wall_seconds": wall_seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime}
    print(json.dumps(times | {"peak_megabytes": get_peak_megabytes(resource.RUSAGE_CHILDREN)}))
    sys.exit(exit_code)
