"""Line and scatter charts, as coordinates for the SVG template."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

LEFT, RIGHT, TOP, BOTTOM = 52, 392, 10, 200
MOST_POINTS = 200
Curve = Sequence[tuple[int, float | None]]


@dataclass(frozen=True)
class Lines:
    title: str
    series: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def line_chart(title: str, curves: Mapping[str, Curve]) -> Lines | None:
    points = {name: [(x, y) for x, y in curve if y is not None] for name, curve in curves.items()}
    points = {name: c[:: 1 + len(c) // MOST_POINTS] for name, c in points.items() if c}
    if not points:
        return None
    last = max(x for curve in points.values() for x, _ in curve)
    values = [y for curve in points.values() for _, y in curve]
    low, span = min(values), (max(values) - min(values)) or 1

    def place(x: float, y: float) -> tuple[float, float]:
        across, up = x / last, (y - low) / span
        return round(LEFT + across * (RIGHT - LEFT), 1), round(BOTTOM - up * (BOTTOM - TOP), 1)

    return Lines(
        title,
        {name: [place(*point) for point in curve] for name, curve in points.items()},
        [(place(x, low)[0], f"{x:,}") for x in (0, last // 2, last)],
        [(place(0, y)[1], f"{round(y, 3):.3g}") for y in (low, low + span / 2, low + span)],
    )
