"""Tunes with both tuners on four servers, under random faults. Needs root, sshd and nftables."""

import argparse
import json
import signal
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.soak.injector import Injector
from benchmarks.soak.memory import MemoryLog
from benchmarks.soak.report import Report, figures, misses, table
from benchmarks.soak.rig import Rig, built_rig, longest_campaign
from orchestrator.store.files import write_atomically

_TICK = 0.25
_SAMPLE_INTERVAL = 10
_CALM_SECONDS = 60
"""No fault strikes in the end of the tuning, so that the last can be seen to heal."""
_SECONDS_TO_CLEAN_UP = 90


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=_positive, default=60, help="of tuning (default: 60)")
    parser.add_argument("--faults", type=_positive, help="at most (default: 2 a minute)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="a new one, for report.json and the store")
    options = parser.parse_args()
    if options.folder and options.folder.exists():
        parser.error(f"{options.folder} exists; name a new folder")
    folder = (options.folder or Path(tempfile.mkdtemp(prefix="soak-"))).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))

    print(f"The figures so far are kept in {folder / 'report.json'}", flush=True)
    report: Report = {"minutes": options.minutes, "seed": options.seed, "finished": False}
    with built_rig(folder, 60 * options.minutes, options.seed) as rig:
        _soak(rig, report, options.faults or 2 * options.minutes)
    report |= {"finished": True, "missed": list(misses(report))}
    _save(report, folder)
    print(table(report))
    return 1 if report["missed"] else 0


def _soak(rig: Rig, report: Report, fault_count: int) -> None:
    controller, seconds = rig.controller, 60 * report["minutes"]
    give_up_at = time.monotonic() + longest_campaign(seconds)
    stormy_seconds = max(seconds - _CALM_SECONDS, seconds / 2)
    injector = Injector(rig, fault_count, 0.95 * stormy_seconds, report["seed"])
    memory, sample_at = MemoryLog(rig), 0.0
    while (controller.is_running or injector.owes_a_controller) and time.monotonic() < give_up_at:
        injector.follow_up()
        if max(rig.tuning_seconds(), default=0) < stormy_seconds:
            injector.strike_if_due()
        elif "building" in rig.stages():
            rig.compiler.set_pace(0)
        if time.time() >= sample_at:
            sample_at = time.time() + _SAMPLE_INTERVAL
            if controller.is_running and rig.is_tuning():
                memory.sample()
            report |= figures(rig, injector.faults, memory)
            _save(report, controller.folder)
        time.sleep(_TICK)

    report |= figures(rig, injector.faults, memory)
    report["exit_status"] = controller.process.returncode
    report["counts"] |= {
        "faults never recovered from": sum(not fault.settled_at for fault in injector.faults),
        "processes left": len(_processes_left(rig)),
        "folders left": len(rig.work_folders()),
    }


def _processes_left(rig: Rig) -> list[psutil.Process]:
    deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
    while (left := rig.processes()) and time.monotonic() < deadline:
        time.sleep(_TICK)
    return left


def _save(report: Report, folder: Path) -> None:
    write_atomically(folder / "report.json", json.dumps(report, indent=1) + "\n")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
