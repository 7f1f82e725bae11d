"""Both errors of automatic grouping in FOLDER, judged by the `group` column of TABLE."""

import statistics
from collections import defaultdict
from unittest import mock

import click

from defaug import Split, load_images
from defaug.split.sides import divide


def report(title, folder, truth):
    photos = load_images(folder, size=128)
    leaks = []
    for seed in range(20):
        sides = divide(photos, Split(test=0.3), seed)
        trained = {truth[row.photo.path] for row in sides.train.rows}
        leaks.append(statistics.fmean(truth[row.photo.path] in trained for row in sides.test.rows))
    members = defaultdict(set)
    for row in photos.rows:
        members[row.group].add(truth[row.photo.path])
    merged = statistics.fmean(len(members[row.group]) > 1 for row in photos.rows)
    print(
        f"{title}: {len(members)} groups for {len(set(truth.values()))} parts. Test photos whose "
        f"part is in training: mean {statistics.fmean(leaks):.1%}, worst of 20 splits "
        f"{max(leaks):.1%}. Photos in a group of several parts: {merged:.1%}."
    )


@click.command(help=__doc__)
@click.argument("folder")
@click.argument("table")
def main(folder, table):
    truth = {row.photo.path: row.group for row in load_images(table, size=128).rows}
    report("Pixels and bursts", folder, truth)
    with mock.patch("defaug.parts.grouping._bursts", return_value=[]):
        report("Pixels alone", folder, truth)


if __name__ == "__main__":
    main()
