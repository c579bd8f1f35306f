"""Reads the numbers in a run's notes: metrics, curves and a card's rates."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .ktap import DECIMAL, METRIC

AMOUNT = r"\d{1,20}(?:\.\d{1,20})?"
CURVE = re.compile(
    rf"CURVE id=(\S+) x=(\S+) unit=(\S+)((?: [1-9]\d{{0,17}}={AMOUNT})+)")
REACH = re.compile(
    rf"(\d+ \w+) pages:ns((?: [1-9]\d{{0,17}}:{AMOUNT})+)")
POINT = re.compile(rf"(\d+)[=:]({DECIMAL})")
RATE_ID = re.compile(r"\w+\.([\w-]+)\.(burst|paced)\.rate")
RATE_PARTS = ("hits", "attempts", "rate", "low", "high")
# What the image adds to a test's name when it runs the test again.
ROUND = re.compile(r"\.round\d+$")
REPETITION = re.compile(r"(?:\.(?:grant|device)\d+)?(?:\.round\d+)?$")

# Each note, after the name of its test.
Notes = Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Measurement:
    test: str
    id: str
    value: float
    unit: str


@dataclass(frozen=True)
class Curve:
    test: str
    id: str
    x: str
    unit: str
    points: tuple[tuple[int, float], ...]


@dataclass(frozen=True)
class Rate:
    """How many of a store sequence's writes reached a card whole."""

    test: str
    sequence: str
    pace: str
    hits: float
    attempts: float
    percent: float
    low: float
    high: float


def label(each: Measurement | Curve) -> str:
    """An id repeats for each grant, device and round; this does not."""
    suffix = REPETITION.search(each.test)
    return each.id + (suffix[0] if suffix else "")


def read_metrics(notes: Notes) -> list[Measurement]:
    return [Measurement(test, match[1], float(match[2]), match[3])
            for test, note in notes
            if (match := METRIC.fullmatch(f"# {note}"))]


def read_points(text: str) -> tuple[tuple[int, float], ...]:
    return tuple((int(x), float(y)) for x, y in POINT.findall(text))


def read_curves(notes: Notes) -> list[Curve]:
    curves = []
    for test, note in notes:
        if match := CURVE.fullmatch(note):
            curves.append(Curve(
                test, match[1], match[2], match[3], read_points(match[4])))
        elif match := REACH.fullmatch(note):
            name = f"{REPETITION.sub('', test)}.{match[1].replace(' ', '')}"
            curves.append(
                Curve(test, name, "pages", "ns", read_points(match[2])))
    return curves


def read_rates(metrics: list[Measurement]) -> list[Rate]:
    values = {(each.test, each.id): each.value for each in metrics}
    rates = []
    for test, name in values:
        if match := RATE_ID.fullmatch(name):
            keys = [(test, name.removesuffix("rate") + part)
                    for part in RATE_PARTS]
            if all(key in values for key in keys):
                rates.append(Rate(
                    test, match[1], match[2], *(values[key] for key in keys)))
    return rates


def number(value: float) -> str:
    """As exact as the log, without an exponent or idle zeros."""
    return f"{value:.6f}".rstrip("0").removesuffix(".")
