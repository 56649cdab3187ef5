"""Charts, laid out here and drawn as SVG by one template."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from keepnet import clock

WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 560, 190, 48, 8, 168
_RIGHT = WIDTH - 8
_COLOURS = ("#0891b2", "#f59e0b", "#8b5cf6", "#22c55e", "#ec4899", "#94a3b8", "#ef4444", "#a16207")
_OUTCOME_COLOURS = {"fetched": 0, "unchanged": 3, "cached": 5, "redirected": 2, "error status": 1, "failed": 6}


class Series(NamedTuple):
    name: str
    colour: str
    line: str = ""  # the points of a polyline
    dots: Sequence[tuple[str, str, str]] = ()  # x, y, and what it says when pointed at
    bars: Sequence[tuple[str, str, str, str, str]] = ()  # x, y, width, height, and the same


class Chart(NamedTuple):
    series: list[Series]
    levels: list[tuple[str, str]]  # y and its label
    times: list[tuple[int, str, str]]  # x, how its label is anchored, and the label


def lines(
    points: Mapping[str, Sequence[tuple[int, float]]],
    *,
    top: float | None = None,
    unit: str = "",
    is_zoomed: bool = False,
) -> Chart | None:
    """Charts values over time, by the name of their series. The scale starts at zero, unless it `is_zoomed`."""
    everything = [point for series in points.values() for point in series]
    if not everything:
        return None
    start, end = min(at for at, _ in everything), max(at for at, _ in everything)
    low, high = (
        -_rounded(-min(0, *(value for _, value in everything))),
        top or _rounded(max(0, *(value for _, value in everything))),
    )
    high = high or int(not low)
    least, most = min(value for _, value in everything), max(value for _, value in everything)
    if is_zoomed and least < most:
        step = _rounded((most - least) / 2)
        low = math.floor(least / step) * step
        high = low + 2 * step if low + 2 * step >= most else low + 4 * step
    series = []
    for index, (name, own) in enumerate(points.items()):
        dots = [
            (
                f"{LEFT + (_RIGHT - LEFT) * ((at - start) / (end - start) if end > start else 0.5):.1f}",
                f"{_y(value, low, high):.1f}",
                f"{name}: {value:,.6g}{unit} at {clock.readable(clock.to_datetime(at))}",
            )
            for at, value in own
        ]
        series.append(
            Series(
                name, _COLOURS[index % len(_COLOURS)], " ".join(f"{x},{y}" for x, y, _ in dots), dots * (len(dots) < 50)
            )
        )
    return Chart(series, _levels(low, high, unit), _times(start, end))


def stacked(counts: Sequence[tuple[int, str, int]], start: int, step: int, steps: int) -> Chart | None:
    """Charts pages by step and outcome."""
    if not counts:
        return None
    high = _rounded(max(sum(pages for slot, _, pages in counts if slot == one) for one in range(steps)))
    width, below, series = (_RIGHT - LEFT) / steps, [0] * steps, []
    for name, colour in _OUTCOME_COLOURS.items():
        bars = []
        for slot, pages in ((slot, pages) for slot, outcome, pages in counts if outcome == name and slot < steps):
            below[slot] += pages
            top = _y(below[slot], 0, high)
            height = _y(below[slot] - pages, 0, high) - top
            bars.append(
                (
                    f"{LEFT + slot * width:.1f}",
                    f"{top:.1f}",
                    f"{width * 0.85:.1f}",
                    f"{height:.1f}",
                    f"{pages:,} {name}",
                )
            )
        series += [Series(name, _COLOURS[colour], bars=bars)] * bool(bars)
    return Chart(series, _levels(0, high, ""), _times(start, start + step * steps))


def _y(value: float, low: float, high: float) -> float:
    return BOTTOM - (BOTTOM - TOP) * (value - low) / ((high - low) or 1)


def _rounded(value: float) -> float:
    """Gives the next round number."""
    if value <= 0:
        return 0
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * factor for factor in (1, 2, 4, 6, 8, 10) if power * factor >= value)


def _levels(low: float, high: float, unit: str) -> list[tuple[str, str]]:
    digits = 3 if 20 * (high - low) > abs(high) else 5

    def label(value: float) -> str:
        scale, mark = next(
            ((scale, mark) for scale, mark in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if abs(value) >= scale), (1, "")
        )
        return f"{value / scale + 0:.{digits}g}{mark}{unit}"

    return [(f"{_y(value, low, high):.1f}", label(value)) for value in (low, (low + high) / 2, high)]


def _times(start: int, end: int) -> list[tuple[int, str, str]]:
    form = "%H:%M:%S" if end - start < 3_600_000 else "%b %d %H:%M" if end - start < 30 * 86_400_000 else "%Y-%m-%d"
    marks = ((LEFT, "start", start), ((LEFT + _RIGHT) // 2, "middle", (start + end) // 2), (_RIGHT, "end", end))
    return [
        (x, anchor, clock.to_datetime(at).strftime(form)) for x, anchor, at in (marks if end > start else marks[1:2])
    ]
