"""The soak's figures, and what is wrong with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.soak.injector import Fault
from benchmarks.soak.memory import MemoryLog
from benchmarks.soak.reactions import reactions
from benchmarks.soak.rig import POOLS, Rig

Report = dict[str, Any]

_FAULTS_PER_MINUTE = 100 / 60
_TIME_AFTER_THE_LAST_TRIAL = 60
_MOST_GROWTH = 1.25
_MINUTES_TO_WARM_UP = 15  # A shorter life is mostly imports and the first cost model.


def figures(rig: Rig, faults: Sequence[Fault], memory: MemoryLog) -> Report:
    ledger = rig.ledger
    trials, failed = ledger.trials(), ledger.failed_on_a_device()
    return {
        "tuning_minutes": [round(seconds / 60, 1) for seconds in rig.tuning_seconds()],
        "faults": dict(Counter(fault.kind.name for fault in faults).most_common()),
        "faults_mid_trial": sum(fault.was_mid_trial for fault in faults),
        "trials": {key: sum(each.device in pool for each in trials) for key, pool in POOLS.items()},
        "trials_retried": sum(trial.retries > 0 for trial in trials),
        "build_failures": len(ledger.failed_to_build()),
        "counts": {
            "committed trials lost": len(ledger.lost()),
            "candidates measured twice": ledger.measured_twice(),
            "good candidates stored as failed": len(failed),
        },
        "seconds_to": reactions(faults, ledger),
        "memory": memory.summary(),
        "failed_trials": [trial._asdict() for trial in failed],
        "fault_log": [_entry(fault) for fault in faults],
    }


def misses(report: Report) -> Iterator[str]:
    minutes = report["minutes"]
    yield from (f"{name}: {count}" for name, count in report["counts"].items() if count)
    if report["exit_status"] != 0:
        yield f"the campaign's exit status is {report['exit_status']}"
    least = minutes - _TIME_AFTER_THE_LAST_TRIAL / 60
    if sum(tuned >= least for tuned in report["tuning_minutes"]) < len(POOLS):
        yield "a tuner stopped early"
    if sum(report["faults"].values()) < minutes * _FAULTS_PER_MINUTE:
        yield "too few faults struck"
    for name, times in report["seconds_to"].items():
        if times["worst"] is None:
            yield f"the time to {name} was never measured"
        elif times["worst"] > times["target"]:
            yield f"{times['worst']} s to {name}"
    for name, use in report["memory"].items():
        has_grown = use["last_quarter_mb"] > _MOST_GROWTH * use["first_quarter_mb"]
        if has_grown and use["minutes"] > _MINUTES_TO_WARM_UP:
            yield f"the memory of {name} grew"


def table(report: Report) -> str:
    def listed(counts: dict[str, int]) -> str:
        return f"{sum(counts.values())}: " + ", ".join(f"{n} {name}" for name, n in counts.items())

    rows = {
        "minutes of tuning": ", ".join(map(str, report["tuning_minutes"])),
        "faults": listed(report["faults"]),
        "faults in mid-trial": report["faults_mid_trial"],
        "trials": listed(report["trials"]),
        "trials retried": report["trials_retried"],
        "build failures": report["build_failures"],
        **report["counts"],
    }
    for name, times in report["seconds_to"].items():
        layout = "median {median}, worst {worst} of {count} (target {target})"
        rows[f"seconds to {name}"] = layout.format_map(times)
    for name, use in report["memory"].items():
        layout = "{first_quarter_mb} to {last_quarter_mb} over {minutes} min"
        rows[f"MB of {name}"] = layout.format_map(use)
    rows["missed"] = "; ".join(report["missed"]) or "nothing"
    return "\n".join(f"{name:<36}{value}" for name, value in rows.items())


def _entry(fault: Fault) -> dict[str, Any]:
    return {
        "kind": fault.kind.name,
        "devices": fault.devices,
        "struck_at": fault.struck_at,
        "healed_at": fault.healed_at,
        "settled_at": fault.settled_at,
    }
