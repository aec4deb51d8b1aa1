"""Loads a campaign with its jobs, its deadline and its notification settings."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import time as time_of_day
from pathlib import Path

from pydantic import SecretStr

from orchestrator.errors import InputError, InvalidValue, Keys, SeveralErrors, closest, quoted
from orchestrator.spec.campaign.clock import next_occurrence
from orchestrator.spec.campaign.file import CampaignFile, JobEntry
from orchestrator.spec.campaign.notify import Notify, usable_url
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.spec.job.job import Job, load_job
from orchestrator.spec.job.work_file import validate_work
from orchestrator.spec.reader.document import read_document
from orchestrator.spec.reader.source import SourceLines
from orchestrator.spec.reader.validation import MOST_REPORTED

_HOMES = {
    **dict.fromkeys(Job.file_keys(), "a job's file, or the `matrix` section"),
    **dict.fromkeys(Notify.file_keys(), "the `notify` section"),
    **dict.fromkeys(CampaignFile.file_keys(), "the top level of the campaign"),
    "model": "a job's file. A matrix has `models`",
    "models": "the `matrix` section",
    "pools": "no section: a matrix lists its pools under `devices`",
    "priority": "an entry of `jobs`, as in {job: FILE, priority: 2}, or the `matrix` section",
    "trials": "a `tuning` section",
}


@dataclass(frozen=True)
class Member:
    job: Job
    priority: float
    at: Keys
    """The place in the campaign's file that names this job."""


@dataclass(frozen=True)
class Campaign:
    name: str
    members: tuple[Member, ...]
    until: time_of_day | None
    time: float | None
    notify: Notify
    source: SourceLines

    def ends_at(self, now: float, seconds_spent: float = 0) -> float | None:
        if self.until is not None:
            return next_occurrence(self.until, now)
        return self.time and now + max(0, self.time - seconds_spent)

    def with_overrides(
        self, trials: int | None = None, time: str | None = None, tuner: str | None = None
    ) -> "Campaign":
        """Return the campaign with command-line options applied.

        `time` limits the whole campaign. The other options apply to each job.
        """
        members = tuple(
            replace(member, job=member.job.with_overrides(trials=trials, tuner=tuner))
            for member in self.members
        )
        _raise_all(list(_collisions(members, self.source)))
        if time is None:
            return replace(self, members=members)
        seconds = members[0].job.with_overrides(time=time).tuning.time
        return replace(self, members=members, until=None, time=seconds)

    def webhook(self) -> SecretStr | None:
        """Return the webhook's URL, from the file or from the environment."""
        variable, at = self.notify.webhook_env, ("notify", "webhook_env")
        if variable is None:
            return self.notify.webhook
        if not os.environ.get(variable):
            remedy = "Export it with the webhook's URL, or remove `webhook_env`."
            raise self.source.error_at(at, f"the variable {variable} is not set", remedy)
        try:
            return usable_url(SecretStr(os.environ[variable]))
        except InvalidValue as refusal:
            raise self.source.error_at(at, f"{variable}: {refusal.cause}", refusal.remedy) from None


def load_campaign(path: Path, inventory: Inventory | None) -> Campaign:
    """Load a campaign's file. Without an inventory, its pools are not checked."""
    document = read_document(path)
    source = document.source
    file = validate_work(CampaignFile, document, inventory, _HOMES)
    members, errors = [], []
    for number, entry in enumerate(file.jobs):
        try:
            members.append(_read_member(entry, ("jobs", number), source, inventory))
        except InputError as error:
            errors.append(error)
    if matrix := file.matrix:
        members += [Member(job, matrix.priority, at) for job, at in matrix.jobs(source)]
    _raise_all([*errors, *_collisions(members, source)])
    return Campaign(file.name, tuple(members), file.until, file.time, file.notify, source)


def _read_member(
    entry: JobEntry, at: Keys, source: SourceLines, inventory: Inventory | None
) -> Member:
    path = entry.job
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a closed folder)
        match = closest(path.name, (file.name for file in path.parent.glob("*.y*ml")))
        remedy = (
            f"Did you mean {quoted(match)}?" if match else "Paths start from the campaign's folder."
        )
        raise source.error_at(at, f"there is no job file {path}", remedy)
    return Member(load_job(path, inventory), entry.priority, at)


def _collisions(members: Sequence[Member], source: SourceLines) -> Iterator[InputError]:
    names: dict[str, Member] = {}
    runs: dict[str, Member] = {}
    for member in members:
        name = member.job.name
        if (twin := runs.setdefault(_run_of(member.job), member)) is not member:
            yield source.error_at(
                member.at,
                f"{name} is the same run as {twin.job.name} on line {source.line(twin.at)}:"
                " they have one model, tuner, pool and target",
                "Keep one, with the budget and the priority that you want.",
            )
        elif (twin := names.setdefault(name, member)) is not member:
            cause = f"the job on line {source.line(twin.at)} is also called {name}"
            yield source.error_at(member.at, cause, "Give each job a `name` of its own.")


def _run_of(job: Job) -> str:
    """Return what identifies the job's run, as far as is known without reading the model."""
    path = job.model.path
    model = job.model.model_copy(update={"path": path.resolve()} if isinstance(path, Path) else {})
    pools = [(pool.key, str(pool.target)) for pool in job.pools]
    return repr([model.model_dump_json(), job.tuning.tuner, pools, job.graph])


def _raise_all(errors: Sequence[InputError]) -> None:
    if errors:
        raise InputError(str(SeveralErrors(errors[:MOST_REPORTED])))
