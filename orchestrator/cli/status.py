"""`orchestrate status`: show runs and campaigns, past and present."""

from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.options import JsonOption, ServerOption
from orchestrator.cli.output import console, plain_console, print_json

if TYPE_CHECKING:
    from orchestrator.store.campaigns import CampaignRecord
    from orchestrator.store.database import Database
    from orchestrator.store.runs import RunRecord


WantedArgument = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="The id of a run or a campaign, or its name.")
]


def watch(
    wanted: WantedArgument = None, server: ServerOption = None, as_json: JsonOption = False
) -> None:
    """Follow a run or a campaign, or everything that is running, until it ends."""
    status(wanted, True, server, as_json)


def status(
    wanted: WantedArgument = None,
    watch: Annotated[bool, typer.Option("--watch", help="Follow it until it ends.")] = False,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a run or a campaign, or list them all."""
    if server:
        from orchestrator.cli.remote import show_status

        show_status(server, wanted, watch, as_json)
        return

    from orchestrator.cli.views.activity import full_view
    from orchestrator.store.campaign_documents import document_of
    from orchestrator.store.campaigns import find_run_or_campaign
    from orchestrator.store.database import Database

    with Database() as database:
        record = find_run_or_campaign(database, wanted, prefer_running=watch) if wanted else None
        if watch:
            _watch(database, record, as_json)
        if record is None:
            _list_all(database, as_json)
        elif as_json:
            print_json(document_of(record).as_json())
        else:
            console.print(full_view(document_of(record)), crop=False)


def _watch(
    database: "Database", record: "RunRecord | CampaignRecord | None", as_json: bool
) -> None:
    from orchestrator.cli.watch import watch
    from orchestrator.store.campaign_documents import RunOrCampaign, document_of
    from orchestrator.store.campaigns import all_running
    from orchestrator.store.status import UNFINISHED

    def running() -> list[RunOrCampaign]:
        documents = map(document_of, [record] if record else all_running(database))
        return [document for document in documents if document.status in UNFINISHED]

    watch(plain_console(stderr=as_json), running)


def _list_all(database: "Database", as_json: bool) -> None:
    from orchestrator.cli.views.campaign import campaigns_table
    from orchestrator.cli.views.result import runs_table
    from orchestrator.store.campaign_documents import campaign_outline
    from orchestrator.store.campaigns import all_campaigns
    from orchestrator.store.documents import run_document
    from orchestrator.store.runs import all_runs

    runs = [run_document(run) for run in all_runs(database)]
    campaigns = [campaign_outline(each) for each in all_campaigns(database)]
    if as_json:
        print_json(
            {
                "runs": [each.as_json() for each in runs],
                "campaigns": [each.as_json() for each in campaigns],
            }
        )
        return
    if campaigns:
        console.print(campaigns_table(campaigns), "")
    console.print(
        runs_table(runs) if runs else "No runs yet. Start one with `orchestrate run JOB`."
    )
