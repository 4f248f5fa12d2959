"""`hwlab-edge policy draft`. It joins the readers of `edge.traffic` to `edge.policies.review.draft`."""

import gc
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge.cli.policy_common import base_path_option, parse_caller
from edge.escaping import printable

if TYPE_CHECKING:
    from edge.policies.review.draft.collect import Collector, Observation
    from edge.traffic.replay.traffic import SeenRequest


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--exact", is_flag=True, help="Fold no subtree into {rest...}. The draft is longer and tighter."
)
@base_path_option
@click.option(
    "--as",
    "caller",
    metavar="ROLE",
    callback=parse_caller,
    help="The caller where the traffic does not show one. With anonymous, reads of fixed paths are public.",
)
@click.option("--host", metavar="HOST[:PORT]", help="The site to draft for, if the traffic has several.")
def draft(
    sources: tuple[str, ...], exact: bool, base_path: str | None, caller: str | None, host: str | None
) -> None:
    """Print a first policy from OpenAPI, captures or logs.

    It forwards what the sources show succeeding. A route needs a login unless they show that it is open.
    """
    from edge.policies.review.draft.build import build_draft
    from edge.policies.review.draft.collect import Collector
    from edge.policies.review.draft.tallies import DraftError
    from edge.policies.review.openapi import read_operation_details
    from edge.traffic import CaptureError
    from edge.traffic.replay.traffic import is_traffic

    if any(re.match("https?://", source) for source in sources):
        raise click.BadParameter("save it to a file first, as with curl -o", param_hint="SOURCE")
    paths = list(dict.fromkeys(map(Path, sources)))
    traffic = [path for path in paths if is_traffic(path)]
    documents = [path for path in paths if path not in traffic]
    if not traffic and (caller or host):
        raise click.UsageError("--as and --host describe a capture or a log, and no source is one")
    if not documents and base_path is not None:
        raise click.UsageError("--base-path describes an OpenAPI document, and no source is one")
    # The tallies are many small objects with no reference cycles, so frequent collection only wastes time.
    gc.set_threshold(200_000, 100, 100)
    collector = Collector()
    try:
        for path in documents:
            for each in read_operation_details(path, base_path):
                collector.add_operation(each.operation, each.public, each.base_path)
        for path in traffic:
            _add_traffic(collector, path, caller, host)
        result = build_draft(collector, [path.name for path in paths], exact)
    except CaptureError as error:
        _say(str(error))
        sys.exit(2)
    except DraftError as error:
        _say(f"cannot draft a policy: {error}")
        sys.exit(2)
    click.echo(result.text.encode(), nl=False)
    for line in (*result.omissions, result.summary):
        _say(line)


def _say(line: str) -> None:
    click.echo(printable(line), err=True)


def _add_traffic(collector: "Collector", path: Path, caller: str | None, host: str | None) -> None:
    from edge.cli.progress import reading_progress
    from edge.traffic.replay.traffic import open_traffic

    with reading_progress(printable(path.name)) as progress:
        traffic = open_traffic(path, host=host, progress=progress, find_failures=True)
        collector.add_requests(_observations(traffic.requests(), caller))
    # A draft needs no caller's name: a route is then for anyone who is signed in.
    for note in traffic.notes(caller, needs_callers=False):
        _say(f"{path.name}: {note}")


def _observations(requests: Iterable["SeenRequest"], caller: str | None) -> Iterator["Observation"]:
    from edge.policies.core.routes import ANONYMOUS
    from edge.policies.review.draft.collect import Observation

    given = () if caller is None else None if caller == ANONYMOUS else (caller,)
    for seen in requests:
        if seen.login == "none":
            who = None
        elif seen.roles and seen.caller_known:
            who = seen.roles
        else:
            # A request that had a login shows no open route, whatever `--as` says.
            who = () if given is None and seen.login == "present" else given
        verdict, code = (seen.outcome.verdict, seen.outcome.code) if seen.outcome else (None, None)
        yield Observation(
            seen.method,
            seen.target,
            seen.status,
            who,
            seen.size,
            seen.facts,
            verdict,
            code,
            seen.public,
            seen.login == "present",
            seen.failed,
        )
