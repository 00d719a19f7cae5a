"""The command line. Each command imports what it needs, so that ``cosmoxr --help`` loads no heavy library."""

from cosmoxr.cli.commands import app
from cosmoxr.cli.terminal import session


def main() -> None:
    """Run the command line."""
    with session():
        app(prog_name="cosmoxr")
