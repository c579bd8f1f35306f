"""Picks from a log what a healthy machine shows at every boot."""

import re

from ..log.pci import Function
from ..log.record import Record

# On a busy host these may skip, and may miss a fault that --known excuses.
RACES = ("order.", "mm.shootdown.", "mm.spaces.", "mm.tlb")
BUSY_SKIP = re.compile(
    r"too few rounds|ran at once|rounds fitted into|^inconclusive")
DISPLAY_CLASS = "03"
PORTS = ("root-port", "downstream-port")
WIDTHS = ("1", "2", "4", "8", "12", "16", "32")


def slack(metric: str, unit: str) -> float:
    """A change that means nothing, however small the value: a few writes in a
    hundred, or a few ticks of the clock that times a single access."""
    is_coarse = unit == "percent" or (
        unit == "ns" and metric.startswith("wc."))
    return 20 if is_coarse else 0.001


def header(record: Record) -> list[str]:
    """The notes outside any test."""
    return [note for test, note in record.report.notes_by_test() if not test]


def firmware(record: Record) -> str:
    """Its name alone. Notes on its errors have the same key."""
    notes = header(record)
    start = next((index for index, note in enumerate(notes)
                  if note.startswith("machine: ")), 0)
    return next((note.removeprefix("firmware: ") for note in notes[start:]
                 if note.startswith("firmware: ")), "")


def may_be_guest(record: Record) -> bool:
    return bool(re.search("under a hypervisor|at EL1",
                          record.inventory.get("CPU", "")))


def leading_number(record: Record, key: str) -> int | None:
    match = re.match(r"[1-9]\d{0,17}\b", record.inventory.get(key, ""))
    return int(match[0]) if match else None


def parent(function: Function) -> str:
    return function.get("function", "parent")


def links(functions: dict[str, Function]) -> dict[str, dict[str, str]]:
    """By address, the width and speed of each link that is up. A GPU may slow
    its links when idle, so those on the way to one have no speed."""
    occupied = set(map(parent, functions.values()))
    above_display = set()
    for function in functions.values():
        if function.get("function", "class").startswith(DISPLAY_CLASS):
            address = parent(function)
            while address in functions and address not in above_display:
                above_display.add(address)
                address = parent(functions[address])
    found = {}
    for address, function in functions.items():
        width, speed = (function.get("link", key)
                        for key in ("width", "speed"))
        is_port = function.get("express", "type") in PORTS
        if width not in WIDTHS or (is_port and address not in occupied):
            continue
        found[address] = {"width": width}
        if speed[:1].isdigit() and (
                address if is_port else parent(function)) not in above_display:
            found[address]["speed"] = speed
    return found
