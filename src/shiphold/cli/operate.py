"""Commands that change a running installation."""

from typing import Annotated, Any

import typer

from shiphold.cli.options import Data, Name, Url


def ramp(
    name: Name,
    traffic: Annotated[str, typer.Argument(metavar="TRAFFIC", help="Such as 25%.")],
    url: Url = None,
) -> None:
    """Change the share of users that an experiment enrols."""
    _operate(url, name, "ramp", traffic=traffic)


def pause(name: Name, url: Url = None) -> None:
    """Send an experiment's users to the route's model for now."""
    _operate(url, name, "pause")


def resume(name: Name, url: Url = None) -> None:
    """Carry on with a paused experiment."""
    _operate(url, name, "resume")


def stop(name: Name, url: Url = None) -> None:
    """End an experiment for good."""
    _operate(url, name, "stop")


def rollback(
    name: Name,
    arm: Annotated[str | None, typer.Option(help="[default: every treatment arm]")] = None,
    url: Url = None,
) -> None:
    """End an arm for good, and send its users to the route's model."""
    _operate(url, name, "rollback", arm=arm)


def forget(
    user: Annotated[str, typer.Argument(metavar="USER", help="The user's id.")],
    url: Url = None,
    data: Data = None,
) -> None:
    """Erase everything recorded about one user."""
    from shiphold.cli.connection import Admin, running_or_stored
    from shiphold.core.units import count

    with running_or_stored(url, data) as source:
        if isinstance(source, Admin):
            erased = source.call(dict[str, int], "forget", body={"user_id": user})
        else:
            erased = source.forget(user)
    counts = [count(n, table[:-1].replace("_", " ")) for table, n in reversed(erased.items()) if n]
    print(f"Erased {', '.join(counts)}." if counts else "Nothing is stored under that id.")


def retire(
    router: Annotated[str, typer.Argument(metavar="ROUTER", help="As `status` names it.")],
    lost: Annotated[
        int | None,
        typer.Option(min=0, help="Events it never shipped. [default: from its last heartbeat]"),
    ] = None,
    url: Url = None,
) -> None:
    """Stop waiting for a router that is gone, and record the gap."""
    from shiphold.cli.connection import running
    from shiphold.core.units import count

    body = {"router": router, "lost": lost}
    gap = running(url).call(dict[str, int], "routers", "retire", body=body)["lost"]
    print(f"Retired {router}, with a gap of {count(gap, 'event')}.")


def _operate(url: str | None, name: str, action: str, **arguments: str | None) -> None:
    from shiphold.cli.connection import running

    life = running(url).call(dict[str, Any], "experiments", name, action, body=arguments)
    routing = "Everyone gets the route's model."
    if life["traffic"]:
        routing = f"It enrols {life['traffic'] * 100:g}% of users: {', '.join(life['open_arms'])}."
    print(f"{name} is {life['phase']}. {routing}")
