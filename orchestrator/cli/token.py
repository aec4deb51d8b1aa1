"""`orchestrate token` and `audit`: who may use the service, and what they have done."""

from typing import Annotated, Literal

import typer

from orchestrator.cli.options import JsonOption, ServerOption
from orchestrator.cli.output import console, print_json

app = typer.Typer(no_args_is_help=True, help="Let people use the service, on its own machine.")

NameArgument = Annotated[str, typer.Argument(help="The person or the program that holds it.")]


@app.command()
def create(
    name: NameArgument,
    role: Annotated[
        Literal["viewer", "submitter", "admin"],
        typer.Option(help="A viewer looks, a submitter also hands in jobs, an admin does all."),
    ] = "submitter",
    as_json: JsonOption = False,
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from orchestrator.farm.leases.queue import this_user
    from orchestrator.store.database import Database
    from orchestrator.store.queue.tokens import Role, create_token

    with Database() as database:
        token = create_token(database, name, Role(role), this_user())
    if as_json:
        print_json({"name": name, "role": role, "token": token})
    else:
        print(token)


@app.command()
def revoke(name: NameArgument, as_json: JsonOption = False) -> None:
    """End a token at once, and its browsers' sessions. Its jobs stay in the queue."""
    from orchestrator.farm.leases.queue import this_user
    from orchestrator.store.database import Database
    from orchestrator.store.queue.tokens import revoke_token

    with Database() as database:
        revoke_token(database, name, this_user())
    if as_json:
        print_json({"name": name, "revoked": True})
    else:
        print(f"The token of {name} is revoked.")


@app.command("list")
def list_tokens(as_json: JsonOption = False) -> None:
    """List the tokens' names and roles."""
    from orchestrator.cli.views.queue import tokens_table
    from orchestrator.store.database import Database
    from orchestrator.store.queue.tokens import all_tokens

    with Database() as database:
        tokens = all_tokens(database)
    if as_json:
        print_json({"tokens": tokens})
    else:
        console.print(tokens_table(tokens) if tokens else "There is no token yet.")


def audit(
    limit: Annotated[
        int, typer.Option(min=1, max=100_000, metavar="N", help="The latest N.")
    ] = 100,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what has been done through the service, and by whom."""
    from orchestrator.cli.views.queue import actions_table
    from orchestrator.store.database import Database
    from orchestrator.store.queue.audit import latest_actions

    if server:
        from orchestrator.cli.remote import connect

        with connect(server) as client:
            actions = client.audit(limit)["actions"]
    else:
        with Database() as database:
            actions = latest_actions(database, limit)
    if as_json:
        print_json({"actions": actions})
    else:
        console.print(actions_table(actions) if actions else "Nothing has been done yet.")
