"""The command line. Each command imports what it needs, so that help needs no torch."""

import errno
import os
from typing import Any

import click

from defaug.cli.cache import cache
from defaug.cli.data import data
from defaug.cli.plugins import plugins
from defaug.cli.recipe import recipe
from defaug.cli.use import evaluate, export, generate, predict, score
from defaug.errors import DefaugError, InputError

FULL_DISK = "Make room (see `defaug cache`). The same command then goes on from its checkpoint."


class _Main(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            if "TORCHELASTIC_RUN_ID" not in os.environ:
                return super().invoke(ctx)
            from defaug.runtime.team import joined

            with joined():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except MemoryError:
            click.echo("Error: ran out of memory. Use smaller photos, or data.crop.", err=True)
            ctx.exit(1)
        except (DefaugError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                click.echo(FULL_DISK, err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(
    cls=_Main, commands=[recipe, data, plugins, generate, score, predict, evaluate, export, cache]
)
@click.version_option(package_name="defaug")
def main() -> None:
    """Expand a few defect photos, train a classifier, and learn whether the new images helped.

    To try it without any data: defaug recipe run quickstart
    """
