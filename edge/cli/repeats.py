"""The warning for a flag that takes one value and is given twice. click keeps the last, and says nothing."""

from collections import Counter
from collections.abc import Iterator

import click


def warn_of_repeats(command: click.Command, arguments: list[str]) -> None:
    """The warning quotes no value, since one may be a secret."""
    for name in _repeated(command, arguments):
        click.echo(
            f"Warning: {name} takes one value but is given more than once; the last one counts.", err=True
        )


def _repeated(command: click.Command, arguments: list[str]) -> Iterator[str]:
    # Only the parser runs here, so no callback does. Wrong usage is left for the real parse to report.
    context = click.Context(command, resilient_parsing=True)
    _, rest, order = command.make_parser(context).parse_args(list(arguments))
    for option, times in Counter(order).items():
        if (
            times > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag or option.count)
        ):
            yield max(option.opts, key=len)
    if isinstance(command, click.Group) and rest and (below := command.get_command(context, rest[0])):
        yield from _repeated(below, rest[1:])
