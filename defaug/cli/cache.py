"""`defaug cache`"""

from collections import defaultdict

import click


@click.command()
@click.option(
    "--prune",
    "days",
    type=click.FloatRange(min=0),
    is_flag=False,
    flag_value=30.0,
    metavar="[DAYS]",
    help="Delete what has not been used for this many days (30 if left out).",
)
def cache(days: float | None) -> None:
    """Show the cache, or prune it. Finished runs don't need it."""
    from defaug.runtime.cache import cache_root, entries, prune, size_of

    if days is not None:
        click.echo(f"Freed {prune(days * 86400) / 1e6:,.1f} MB.")
    sizes = defaultdict(list)
    for entry in entries():
        sizes[entry.parent.name].append(size_of(entry))
    click.echo(f"{cache_root()}: {sum(map(sum, sizes.values())) / 1e6:,.1f} MB")
    for kind, each in sorted(sizes.items()):
        click.echo(f"  {kind:<8} {len(each):>6} entries {sum(each) / 1e6:>12,.1f} MB")
