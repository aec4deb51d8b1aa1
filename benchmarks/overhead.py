"""What a trial costs besides its search, its build and its timed runs, through sshd on loopback.

The kernels take microseconds and are run twice. A round's trials are built before any is timed, so
the usual gap between two commits to the store is the upload, the load, the calls and the commit.
"""

import itertools
import json
import statistics

from benchmarks.workbench import TOOLCHAINS, workbench
from tests.support.runs import stored

_TRIALS = 240


def main() -> None:
    report = {}
    with workbench(list(TOOLCHAINS)) as bench:
        for tuner in TOOLCHAINS:
            job = {
                "model": {"builtin": "tiny"},
                "tuning": {"tuner": tuner, "trials": _TRIALS},
                "runner": {"number": 1, "repeat": 1, "min_repeat_ms": 0},
            }
            bench.tune(job, home := bench.folder / tuner)
            commits = [row[0] for row in stored(home, "SELECT measured_at FROM trials ORDER BY 1")]
            gaps = [1000 * (after - before) for before, after in itertools.pairwise(commits)]
            _, median, upper = statistics.quantiles(gaps, n=4)
            report[tuner] = {"median_ms": round(median, 1), "upper_quartile_ms": round(upper, 1)}
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
