"""What the store saves: on a narrower MobileNet after the full one, and on the same one again."""

import argparse
import json
import shutil
from pathlib import Path

from benchmarks.stock.curves import Point, final_latency, time_to_reach, times_sooner
from benchmarks.workbench import TOOLCHAINS, Tuned, workbench

_FIRST = {"builtin": "mobilenet_v1"}
_RELATED = {"builtin": "mobilenet_v1", "width": 0.75}
_SAME_SHAPES = {"builtin": "mobilenet_v1", "seed": 1}
_BUDGETS = (128, 384, 1000)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reuse", description=__doc__)
    parser.add_argument("--tuner", choices=TOOLCHAINS, default="meta_schedule")
    tuner = parser.parse_args().tuner
    with workbench([tuner]) as bench:

        def tune(model: object, trials: int, home: Path | None) -> Tuned:
            return bench.tune({"model": model, "tuning": {"tuner": tuner, "trials": trials}}, home)

        first = bench.folder / "first"
        tune(_FIRST, _BUDGETS[-1], first)
        runs = {}
        for trials in _BUDGETS:
            copy = shutil.copytree(first, bench.folder / f"after-first-{trials}")
            runs[f"empty {trials}"] = tune(_RELATED, trials, None)
            runs[f"warm {trials}"] = tune(_RELATED, trials, copy)
        again = tune(_SAME_SHAPES, 0, first).result
        latencies = bench.latencies(runs)

    points = {name: Point(run.seconds, latencies[name]) for name, run in runs.items()}
    empty, warm = ([points[f"{store} {n}"] for n in _BUDGETS] for store in ("empty", "warm"))
    goal = final_latency(empty)
    sooner = times_sooner(time_to_reach(warm, goal), time_to_reach(empty, goal))
    report = {
        "related": {
            name: {"seconds": round(point.seconds), "ms": round(1000 * point.latency, 2)}
            for name, point in points.items()
        },
        "times_sooner": {bound: round(ratio, 2) for bound, ratio in sooner._asdict().items()},
        "same_shapes": {key: again[key] for key in ("trials", "tasks", "selected", "verified")},
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
