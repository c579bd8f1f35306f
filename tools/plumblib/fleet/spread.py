"""Marks the machines whose figures lie beyond the fleet's own noise.

docs/internals/fleet.md gives the reasons for the statistic.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from ..log.measurements import number
from .machine import METRICS, Departure, Figure, Machine
from .steady import slack

FEWEST_MACHINES = 5
# Nothing nearer to the median than this factor is marked.
LEAST_FACTOR = 1.3
# How many spreads away a machine must be, and the least that a spread is.
LEAST_SCORE = 5
LEAST_SPREAD = 0.02
# By how much a machine must pass what the others score at their worst.
WORST_SCORE_FACTOR = 3.5
SCATTER_FACTOR = 1.5
# Fewer figures do not outvote one stray value, and are judged singly.
FEWEST_FIGURES = 3

# By a machine's index, the logarithm of its ratio to the fleet's median.
Ratios = dict[int, float]


@dataclass(frozen=True)
class Series:
    """A figure, or the median of several that one fault would move alike."""

    name: str
    figures: list[Figure]
    ratios: Ratios
    # How much of a machine's distance its host's load may explain.
    allowances: dict[int, float] = field(default_factory=dict)


def upper_quartile(values: Sequence[float]) -> float:
    return sorted(values)[(3 * len(values) - 1) // 4]


def read_series(machines: Sequence[Machine]) -> Iterator[Series]:
    columns = defaultdict[Figure, dict[int, float]](dict)
    for index, machine in enumerate(machines):
        for figure, value in machine.figures.items():
            columns[figure][index] = value
    while columns:
        figure, values = columns.popitem()
        if len(values) >= FEWEST_MACHINES:
            offset = slack(figure.name, figure.unit)
            middle = median(values.values()) + offset
            ratios = {index: math.log((value + offset) / middle)
                      for index, value in values.items()}
            name = f"{figure.name}@{figure.x}" if figure.x else figure.name
            yield Series(name, [figure], ratios)


def allowance(ratios: Sequence[float]) -> float:
    """A fault moves a test's figures alike, and a busy host scatters them."""
    return SCATTER_FACTOR * (
        upper_quartile(ratios) + upper_quartile([-each for each in ratios]))


def combine(singles: Sequence[Series], depth: int | None,
            machines: Sequence[Machine]) -> Iterator[Series]:
    """Joins one test's figures whose names agree in so many parts."""
    groups = defaultdict(list)
    for each in singles:
        figure = each.figures[0]
        groups[figure.test, figure.unit,
               ".".join(figure.name.split(".")[:depth])].append(each)
    for (test, _, stem), members in groups.items():
        if len(members) < FEWEST_FIGURES:
            continue
        values = defaultdict(list)
        for each in members:
            for index, ratio in each.ratios.items():
                values[index].append(ratio)
        # A test's name ends in its grant, and a stem has lost that.
        name = max(stem, test, key=len) if depth == 2 else stem
        yield Series(name, [each.figures[0] for each in members],
                     {index: median(each) for index, each in values.items()},
                     {index: allowance(each) for index, each in values.items()
                      if machines[index].may_be_guest})


def scores(series: Series) -> Iterator[tuple[int, float]]:
    """How many spreads each machine lies from the median."""
    spread = max(LEAST_SPREAD, upper_quartile(
        [abs(each) for each in series.ratios.values()]))
    return ((index, (abs(ratio) - series.allowances.get(index, 0)) / spread)
            for index, ratio in series.ratios.items())


def bound(level: Sequence[Series]) -> float:
    """The score that is beyond noise. With more series and longer tails,
    ordinary machines score higher at their worst, and the bound rises."""
    worst = defaultdict[int, float](float)
    for series in level:
        for index, score in scores(series):
            if score > worst[index]:
                worst[index] = score
    if not worst:
        return math.inf
    doubt = 1 + FEWEST_MACHINES / len(worst)
    return doubt * max(
        LEAST_SCORE, WORST_SCORE_FACTOR * upper_quartile(list(worst.values())))


def outliers(level: Sequence[Series], least: float
             ) -> Iterator[tuple[int, Series]]:
    return ((index, series) for series in level
            for index, score in scores(series) if score > least
            and abs(series.ratios[index]) > math.log(LEAST_FACTOR))


def describe(series: Series, index: int, machines: Sequence[Machine]
             ) -> Departure:
    """By the medians of those figures that this machine has."""
    own = machines[index].figures
    shared = [each for each in series.figures if each in own]
    value = median(own[each] for each in shared)
    usual = median(median(
        machine.figures[each] for machine in machines
        if each in machine.figures) for each in shared)
    value_text, usual_text = (
        f"{number(float(f'{each:.4g}'))} {shared[0].unit}"
        for each in (value, usual))
    return Departure(METRICS, series.name, value_text, usual_text)


def mark(machines: Sequence[Machine]) -> None:
    """Goes from whole tests to single figures, and names each fault once."""
    singles = list(read_series(machines))[::-1]
    named = defaultdict[int, set[Figure]](set)
    tests, mappings, curves = (
        list(combine(singles, depth, machines)) for depth in (2, 3, None))
    # What strikes one figure by chance can strike its whole curve.
    coarse, fine = bound(tests + mappings), bound(singles)
    for level, least in ((tests, coarse), (mappings, coarse), (curves, fine),
                         (singles, fine)):
        for index, series in outliers(level, least):
            if named[index].isdisjoint(series.figures):
                named[index].update(series.figures)
                machines[index].departures.append(
                    describe(series, index, machines))
