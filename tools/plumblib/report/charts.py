"""Draws curves and rates as SVG, which the report's style sheet colours."""

import math
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from ..log.measurements import Curve, Rate, number
from .flame import add

# In pixels.
WIDTH, HEIGHT = 560, 250
LEFT, RIGHT, TOP, BOTTOM = 56, 20, 24, 40
RATE_WIDTH, RATE_HEIGHT = 400, 14
MOST_X_LABELS = 12

# Okabe and Ito's colours, which differ to every eye, with a darker yellow.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9",
           "#8a7d00", "#777777")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def short(count: int) -> str:
    for shift, suffix in (30, "G"), (20, "M"), (10, "K"):
        if count % (1 << shift) == 0:
            return f"{count >> shift}{suffix}"
    return str(count)


def y_ticks(highest: float) -> list[float]:
    """Up to six round numbers, from 0 to at least that."""
    highest = max(highest, 0.01)
    magnitude = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(each * magnitude for each in (1, 2, 5, 10, 20)
                if 5 * each * magnitude >= highest)
    return [index * step for index in range(math.ceil(highest / step) + 1)]


def canvas(width: int, height: int, description: str) -> Element:
    return Element("svg", {"viewBox": f"0 0 {width} {height}", "role": "img",
                           "aria-label": description})


def draw_curves(title: str, curves: Sequence[tuple[str, Curve]],
                colours: Mapping[str, str], highest: float) -> Element:
    """X is logarithmic. Y runs up to `highest`, so that charts compare."""
    xs = sorted({x for _, curve in curves for x, _ in curve.points})
    ticks = y_ticks(highest)
    base, first = HEIGHT - BOTTOM, curves[0][1]

    def across(x: int) -> float:
        span = math.log(xs[-1] / xs[0])
        share = math.log(x / xs[0]) / span if span else 0.5
        return LEFT + share * (WIDTH - LEFT - RIGHT)

    def up(y: float) -> float:
        return base - y / ticks[-1] * (base - TOP)

    svg = canvas(WIDTH, HEIGHT, title)
    for y in ticks:
        add(svg, "line", x1=LEFT, x2=WIDTH - RIGHT, y1=up(y), y2=up(y))
        add(svg, "text", number(y), x=LEFT - 8, y=up(y) + 4,
            style="text-anchor:end")
    for x in xs[::math.ceil(len(xs) / MOST_X_LABELS)]:
        add(svg, "text", short(x), x=across(x), y=base + 17)
    add(svg, "text", first.x, x=(LEFT + WIDTH - RIGHT) / 2, y=HEIGHT - 5)
    add(svg, "text", first.unit, x=LEFT - 8, y=11, style="text-anchor:end")

    for name, curve in curves:
        add(svg, "polyline", stroke=colours[name], points=" ".join(
            f"{across(x):.1f},{up(y):.1f}" for x, y in curve.points))
        for x, y in curve.points:
            dot = add(svg, "circle", cx=across(x), cy=up(y), r=3,
                      fill=colours[name])
            add(dot, "title", f"{name}, {x} {curve.x}: {number(y)} "
                f"{curve.unit}")
    return svg


def draw_rate(rate: Rate) -> Element:
    """A bar from 0 to 100%, with its confidence interval as a line."""
    value, low, high = (min(max(each, 0), 100) * RATE_WIDTH / 100
                        for each in (rate.percent, rate.low, rate.high))
    svg = canvas(RATE_WIDTH, RATE_HEIGHT, f"{rate.percent:.1f}%")
    add(svg, "rect", width=RATE_WIDTH, height=RATE_HEIGHT, fill="#8883")
    add(svg, "rect", width=value, height=RATE_HEIGHT, fill=colour(5))
    add(svg, "path", d=f"M{low:.1f} 3v8m0-4H{high:.1f}m0-4v8",
        stroke="currentColor", fill="none")
    return svg
