"""Boils a run down to a machine's row, so that a thousand fit in memory."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..log.ktap import Outcome, Verdict
from ..log.measurements import ROUND, label
from ..log.record import Record
from . import steady

VERDICT, MACHINE, FIRMWARE, INVENTORY, RESULTS, SKIPS, METRICS = KINDS = (
    "verdict", "machine", "firmware", "inventory", "results", "skips",
    "metrics")
# The other notes of a log's header are about the run or the lab.
HEADER_KEYS = re.compile(
    r"CPUs?|IOMMU|UART|ECAM|ACPI|watchdog|run|device|grant \d+")
PLACE = re.compile(r",? (?:at|base)(?: port)? 0x\w+")
SOURCE_POSITION = re.compile(r"^\S+\.[chS]:\d+: ")
# Healthy machines vary in steps, races, tails, extremes, bounds and counts.
UNSTEADY = re.compile(
    r"^mm\.reach\.|^wc\.cpus\.|"
    r"\.(?:min|p99|low|high|hits|attempts|observed|covered)$")

# The subjects of which a log says all or nothing. Where it says all, a
# missing fact is itself a fact.
HEADER, DEVICES, PLAN, WARNINGS = "header", "devices", "plan", "warnings"
ABSENT = {HEADER: "absent", DEVICES: "absent", PLAN: "not run",
          WARNINGS: "not given"}
# A fact's value where chance decided it.
NO_VOTE = ""


class Item(NamedTuple):
    kind: str
    name: str
    subject: str = ""


class Figure(NamedTuple):
    """A metric, or one point of a curve."""

    name: str
    unit: str
    # The test that measured it, which also tells the grant.
    test: str
    x: int = 0


@dataclass(frozen=True)
class Departure:
    kind: str
    name: str
    value: str
    usual: str

    def __str__(self) -> str:
        return f"{self.name}: {self.value} (most: {self.usual})"


@dataclass(frozen=True)
class Failure:
    test: str
    cause: str

    def __str__(self) -> str:
        return f"{self.test}: {self.cause}" if self.test else self.cause


@dataclass
class Machine:
    log: str
    verdict: Verdict
    failures: list[Failure]
    # Its run's number in the log, and its lines' prefix there.
    run: int = 0
    prefix: str = ""
    name: str = ""
    arch: str = ""
    serial: str = ""
    uuid: str = ""
    firmware: str = ""
    cpus: int | None = None
    ram_mib: int | None = None
    counts: tuple[int, ...] = (0, 0, 0)
    may_be_guest: bool = False
    # Its own page's address, relative to the fleet's.
    report: str = ""
    subjects: set[str] = field(default_factory=set)
    facts: dict[Item, str] = field(default_factory=dict)
    figures: dict[Figure, float] = field(default_factory=dict)
    departures: list[Departure] = field(default_factory=list)

    @property
    def is_odd(self) -> bool:
        return bool(self.departures) or self.verdict is not Verdict.PASSED

    @property
    def title(self) -> str:
        run = f", run {self.run}" if self.run > 1 else ""
        return f"{self.log}{run} {self.prefix}".rstrip()


def failures(record: Record) -> list[Failure]:
    found = []
    for test, notes in record.troubles():
        cause = next((SOURCE_POSITION.sub("", note.removeprefix("FAIL "))
                      for note in notes if note.startswith("FAIL ")), "failed")
        found.append(Failure(
            test, "never ended" if test == record.unfinished else cause))
    if not record.report.exists:
        return [Failure("", "the log is empty, or has nothing from Plumb")]
    if record.verdict is not Verdict.PASSED and not (
            found and record.is_conclusive):
        found.append(Failure("", record.report.describe()))
    return found


def header_facts(record: Record) -> Iterator[tuple[Item, str]]:
    if banner := record.report.banner:
        yield Item(INVENTORY, "Plumb"), banner.version
    for key, value in record.comparable.items():
        if HEADER_KEYS.fullmatch(key):
            yield Item(INVENTORY, key, HEADER), PLACE.sub("", value)
    if "PCI" in record.inventory:
        yield Item(INVENTORY, "PCI"), record.inventory["PCI"]


def device_facts(record: Record) -> Iterator[tuple[Item, str]]:
    """A detail's name has the ID, so another device departs only once."""
    links = steady.links(record.functions)
    for address, function in record.functions.items():
        device = function.get("function", "id")
        yield Item(INVENTORY, address, DEVICES), device
        link = links.get(address, {})
        details = {
            "revision": function.get("function", "revision"),
            "link width": "width" in link and f"x{link['width']}",
            "link speed": "speed" in link and f"{link['speed']} GT/s",
            "payload": function.get("express", "payload"),
            "BARs": function.bars or "none"}
        for name, value in details.items():
            if value:
                yield Item(INVENTORY, f"{address} ({device}) {name}"), value


def result_facts(record: Record) -> Iterator[tuple[Item, str]]:
    for each in record.report.results:
        by_chance = (
            each.outcome is Outcome.SKIP
            and steady.BUSY_SKIP.search(each.reason)
            or each.outcome is Outcome.KNOWN
            and each.name.startswith(steady.RACES))
        if not ROUND.search(each.name) or each.outcome is Outcome.FAIL:
            yield (Item(RESULTS, each.name, PLAN),
                   NO_VOTE if by_chance else each.outcome.value)
    for number, answers in enumerate(record.bars.values(), start=1):
        for answer in answers:
            yield (Item(RESULTS, f"grant {number} {answer.question}"),
                   answer.answer)
    for finding in record.findings:
        yield Item(RESULTS, f"warning {finding.subject} {finding.kind}",
                   WARNINGS), "given"


def figures(record: Record) -> Iterator[tuple[Figure, float]]:
    """Of a test that was repeated, the last round counts."""
    for each in record.metrics:
        if each.value >= 0 and not UNSTEADY.search(each.id):
            yield Figure(ROUND.sub("", label(each)), each.unit,
                         ROUND.sub("", each.test)), each.value
    for curve in record.curves:
        if not UNSTEADY.search(curve.id):
            name, test = ROUND.sub("", label(curve)), ROUND.sub("", curve.test)
            for x, y in curve.points:
                yield Figure(name, curve.unit, test, x), y


def summarize(record: Record) -> Machine:
    inventory = record.inventory
    machine = Machine(
        record.source, record.verdict, failures(record), record.number,
        record.report.source, inventory.get("machine", ""), record.arch or "",
        inventory.get("serial", ""), inventory.get("UUID", ""),
        steady.firmware(record), steady.leading_number(record, "CPUs"),
        steady.leading_number(record, "RAM"), record.report.counts,
        steady.may_be_guest(record))
    machine.facts = dict((*header_facts(record), *result_facts(record)))
    machine.figures = dict(figures(record))
    if machine.firmware:
        machine.facts[Item(FIRMWARE, "firmware")] = machine.firmware
    # A log that stops early lacks facts that its machine has.
    if record.is_conclusive:
        machine.subjects = {HEADER, PLAN, WARNINGS}
    if record.functions and (record.is_conclusive or any(
            each.name == "pci.inventory" for each in record.report.results)):
        machine.subjects.add(DEVICES)
        machine.facts.update(device_facts(record))
    return machine
