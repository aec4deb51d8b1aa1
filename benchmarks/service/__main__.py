"""Measures the service. In `kills` and `steady` its jobs are SYNTHETIC: they only sleep."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.service.handover import measure_handover
from benchmarks.service.queue import run_queue
from benchmarks.service.uploads import measure_uploads

_CASES = ("kills", "steady", "handover", "uploads")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service", description=__doc__)
    parser.add_argument("--case", action="append", choices=_CASES, help="default: all")
    parser.add_argument("--jobs", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=10, help="of the mean job; default: 10")
    options = parser.parse_args()
    for case in options.case or _CASES:
        with tempfile.TemporaryDirectory() as name:
            if case == "uploads":
                figures = measure_uploads(Path(name))
            elif case == "handover":
                figures = measure_handover(Path(name))
            else:
                kills = 20 if case == "kills" else 0
                figures = run_queue(Path(name), options.jobs, options.seconds, kills)
        print(json.dumps({"case": case, **figures}), flush=True)


if __name__ == "__main__":
    main()
