"""States a log's PCI functions as values of --expect."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from ..log.pci import Function
from . import steady

# The log has these units, and the options stop at G.
GIB_IN = {"T": 1 << 10, "P": 1 << 20, "E": 1 << 30}

Terms = dict[str, str]


def bar_terms(function: Function) -> Terms:
    terms = {}
    for name, fields in function.records.items():
        size = re.fullmatch(r"(\d{1,18})([KMGTPE]?)", fields.get("size", ""))
        if size and re.fullmatch(r"bar[0-5]", name):
            terms[name] = (f"{int(size[1]) * GIB_IN[size[2]]}G"
                           if size[2] in GIB_IN else size[0])
            if fields.get("prefetchable") == "yes":
                terms[name] += ":prefetchable"
    return terms


def spell(device: str, terms: Terms) -> str:
    return ",".join([device, *map("=".join, terms.items())])


def expectations(functions: dict[str, Function], unsized: Collection[str]
                 ) -> Iterator[tuple[str, list[str]]]:
    """For each ID, what its functions share, and then what only some of them
    have. IDs outlast a renumbering of buses, and addresses do not."""
    links = steady.links(functions)
    by_id = defaultdict[str, dict[str, Terms]](dict)
    for address, function in functions.items():
        by_id[function.get("function", "id")][address] = {
            **links.get(address, {}),
            **({} if address in unsized else bar_terms(function))}
    for device, members in by_id.items():
        shared = {key: value
                  for key, value in next(iter(members.values())).items()
                  if all(each.get(key) == value for each in members.values())}
        yield spell(device, {"count": str(len(members)), **shared}), [
            spell(address, {"id": device, **{
                key: terms[key] for key in terms if key not in shared}})
            for address, terms in members.items() if terms != shared]
