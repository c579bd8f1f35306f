"""Marks where each machine departs from more than half of its peers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..log.ktap import list_names
from . import spread
from .machine import (ABSENT, INVENTORY, KINDS, MACHINE, NO_VOTE, PLAN, SKIPS,
                      VERDICT, Departure, Item, Machine)

# Fewer machines of one model cannot outvote each other.
FEWEST_PEERS = 3
# Firmware keeps a little more or less RAM from one boot to the next.
RAM_TOLERANCE = 0.005
MOST_NAMES = 3


@dataclass(frozen=True)
class Split:
    """An item on which no value has a majority, so that nobody is marked."""

    name: str
    counts: dict[str, int]

    def __str__(self) -> str:
        return f"{self.name}: " + list_names(
            [f"{count} with {value}" for value, count in self.counts.items()],
            MOST_NAMES + 1)


def vote(item: Item, machines: Sequence[Machine], values: Sequence[str]
         ) -> Iterator[Split]:
    counts = Counter(values)
    del counts[NO_VOTE]
    if len(counts) < 2:
        return
    (usual, most), = counts.most_common(1)
    if 2 * most <= counts.total():
        yield Split(item.name, dict(counts.most_common()))
        return
    for machine, value in zip(machines, values):
        if value not in (usual, NO_VOTE):
            is_skip = (item.subject == PLAN and "skip" in (value, usual)
                       and value != "fail")
            machine.departures.append(Departure(
                SKIPS if is_skip else item.kind, item.name, value, usual))


def ram_values(machines: Sequence[Machine]) -> list[str]:
    """Sizes that are nearly the same count as the most common of them."""
    counts = Counter(each.ram_mib for each in machines if each.ram_mib)
    names: dict[int | None, str] = {None: NO_VOTE}
    for size, _ in counts.most_common():
        if size not in names:
            names.update({
                other: f"{size} MiB" for other in counts if other not in names
                and abs(other - size) <= size * RAM_TOLERANCE})
    return [names[each.ram_mib] for each in machines]


def model(machine: Machine) -> str:
    return f"{machine.name}, {machine.arch}" if machine.name else NO_VOTE


def peer_groups(machines: Sequence[Machine]) -> list[list[Machine]]:
    """One for each model. A rare model joins the most common one."""
    by_model = defaultdict(list)
    for machine in machines:
        by_model[model(machine)].append(machine)
    unnamed = by_model.pop(NO_VOTE, [])
    groups = [[]] if not by_model else sorted(
        by_model.values(), key=len, reverse=True)
    return [groups[0] + unnamed + [
        machine for group in groups[1:] if len(group) < FEWEST_PEERS
        for machine in group],
        *(group for group in groups[1:] if len(group) >= FEWEST_PEERS)]


def compare_peers(peers: Sequence[Machine]) -> Iterator[Split]:
    yield from vote(Item(INVENTORY, "RAM"), peers, ram_values(peers))
    items: dict[Item, str] = {}
    for machine in peers:
        items.update(machine.facts)
    for item in items:
        absent = ABSENT.get(item.subject, NO_VOTE)
        yield from vote(item, peers, [
            each.facts.get(
                item, absent if item.subject in each.subjects else NO_VOTE)
            for each in peers])
    spread.mark(peers)


def compare(machines: list[Machine]) -> list[Split]:
    """Also puts the machines in order, with the odd ones first."""
    splits = [
        *vote(Item(VERDICT, "verdict"), machines,
              [each.verdict.name.lower() for each in machines]),
        *vote(Item(MACHINE, "machine"), machines, list(map(model, machines)))]
    for peers in peer_groups(machines):
        splits += compare_peers(peers)
    for machine in machines:
        machine.departures.sort(key=lambda each: KINDS.index(each.kind))
    machines.sort(key=lambda each: (-each.verdict, -len(each.departures)))
    return splits
