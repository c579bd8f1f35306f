"""Checks that includes point down the layers, and that no files form a circle.

A source file and the header of the same name count as one file.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# From the top down. A folder may include only those that follow it.
LAYERS = """
    boot boot/monitor boot/serve boot/output boot/options boot/efi
    tests/suites/* tests/suites tests/harness
    drivers/http drivers/net drivers/nic
    drivers/mlx5 drivers/nvme drivers/edu drivers/counters drivers/wc
    drivers/audit drivers/device drivers/iommu drivers/gate
    drivers/pcibus drivers/platform drivers/pci
    drivers/efi drivers/perf drivers/console
    mm/* mm
    arch/x86_64 arch/aarch64 arch/host arch/common arch/unwind arch/formats
    arch/rules arch arch/inline/* arch/inline arch/lib
""".split()

INCLUDE = re.compile(r'^\s*#\s*include "([^"]+)"', re.MULTILINE)


def layer_of(file: Path) -> int | None:
    for index, pattern in enumerate(LAYERS):
        if (file.parent.match(pattern)
                and len(file.parent.parts) == len(Path(pattern).parts)):
            return index
    return None


def misplaced(includes: dict[Path, list[Path]]) -> Iterator[str]:
    for file, headers in includes.items():
        own = layer_of(file)
        if own is None and headers:
            yield f"{file}: its folder is not among the LAYERS in layers.py"
        for header in headers if own is not None else []:
            other = layer_of(header)
            if header.parent != file.parent and (other or 0) <= (own or 0):
                yield f"{file}: includes {header}, which is not below it"


def circles(includes: dict[Path, list[Path]]) -> Iterator[str]:
    uses: dict[str, set[str]] = {}
    for file, headers in includes.items():
        name = str(file.with_suffix(""))
        uses.setdefault(name, set()).update(
            {str(each.with_suffix("")) for each in headers} - {name})
    while True:
        try:
            TopologicalSorter(uses).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            yield "a circle of includes: " + " -> ".join(circle)
            uses[circle[0]].remove(circle[1])


def main(names: list[str]) -> int:
    includes = {Path(name): [Path(each) for each in
                             INCLUDE.findall(Path(name).read_text())]
                for name in names}
    image = {file: headers for file, headers in includes.items()
             if file.parts[0] != "tools" and file.parts[1] != "host"
             or file.parts[0] == "arch"}
    complaints = [*misplaced(image), *circles(includes)]
    for complaint in complaints:
        print(complaint, file=sys.stderr)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
