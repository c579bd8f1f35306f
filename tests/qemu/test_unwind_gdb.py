"""The image's unwinder against gdb, at random instructions of a real run.

`pytest -s` prints the figures that docs/internals/measurements.md gives.
"""

import json
import random
import re
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path

from elf import Elf
from support.gdb import load_symbols
from tables import Program

SEED = 1
WORKLOAD = "--run=unwind.fault,unwind.chain,pci.*,mm.guards*,selftest.crash"
MACHINE = {"cpu_count": 1, "memory_mib": 256}
# On arm64 `max`, gdb spends most of its time on vector registers.
CPUS = {"x86_64": None, "aarch64": "cortex-a57"}
REGISTERS = {"x86_64": ["pc", "sp", "rbp"],
             "aarch64": ["pc", "sp", "x29", "x30"]}

# One in so many instructions of each kind is drawn. A share, because the run
# reaches only some, and new code elsewhere must not thin those out.
ONE_IN = {
    "prologue": 16,
    "epilogue": 16,
    "leaf": 56,
    "libc": 30,
    "libc assembly": 8,
    "assembly": 6,
    "body": 128,
}
LEAST_POINTS = 200
LEAST_OF_EACH_KIND = 5
LEAST_PRECISION = 0.3
LEAST_RECALL = 0.9
EDGE_INSTRUCTIONS = 3
ASSEMBLY_BYTES = 400


class Code:
    """The image's instructions, sorted into kinds without its own hints."""

    def __init__(self, elf, arch):
        program = Program(Elf(elf), f"{arch}-linux-gnu-")
        self.starts = {each.name: each.address for each in program.functions}
        self.entries = sorted({each.address for each in program.functions})
        sources = program.binutils(
            "addr2line", "-e", str(elf), *map(hex, self.entries))
        self.sources = dict(zip(self.entries, sources.splitlines()))
        self.described = {each.start for each in program.elf.descriptions()}
        self.bodies = defaultdict(list)
        for each in program.code:
            if not re.match(program.architecture.padding, each.text):
                self.bodies[self.entry_of(each.address)].append(each)

    def entry_of(self, address):
        return self.entries[bisect(self.entries, address) - 1]

    def kind_of(self, address):
        entry = self.entry_of(address)
        return self.kinds_in(entry)[address]

    def kinds_in(self, entry):
        body, source = self.bodies[entry], self.sources[entry]
        is_leaf = not any(re.match("call|blr? ", text) for _, text in body)
        kinds = {}
        for index, (address, _) in enumerate(body):
            ahead = body[index:index + EDGE_INSTRUCTIONS]
            kinds[address] = (
                "libc assembly" if re.search(r"newlib.*\.S:", source)
                else "libc" if "newlib" in source
                else "assembly" if ".S:" in source
                else "leaf" if is_leaf
                else "prologue" if index < EDGE_INSTRUCTIONS
                else "epilogue" if any(text == "ret" for _, text in ahead)
                else "body")
        return kinds

    def draw(self):
        pools = defaultdict(list)
        for entry in self.entries:
            for address, kind in self.kinds_in(entry).items():
                # The tables of vectors would crowd out the other assembly.
                if kind != "assembly" or address - entry < ASSEMBLY_BYTES:
                    pools[kind].append(address)
        generator = random.Random(SEED)
        return [address for kind, share in ONE_IN.items()
                for address in generator.sample(
                    pools[kind], len(pools[kind]) // share)]

    def returns_for(self, address):
        """Where to ask gdb instead, if its rules here are absent or stale."""
        entry = self.entry_of(address)
        if entry not in self.described:
            # One such function may jump to another.
            return [each.address for start in self.entries
                    if start not in self.described
                    for each in self.bodies[start] if each.text == "ret"]
        # gcc's rules for a large arm64 frame may rest on the reloaded x29.
        reloaded = None
        for each in self.bodies[entry]:
            if re.fullmatch(r"ldp x29, x30, \[sp(, #\d+)?\]", each.text):
                reloaded = each.address
            elif each.text == "ret" and reloaded:
                if reloaded < address < each.address:
                    return [each.address]
                reloaded = None
        return []


def visit_points(lab, code):
    machine = {**MACHINE, "cpu": CPUS[lab.arch]}
    # With so many breakpoints, firmware's console would be slow.
    options = WORKLOAD, f"--seed={SEED}", "--takeover"
    # Firmware loads the image at the same address each time.
    scout = lab.boot(*options, **machine)
    base = int(scout.wait_for(r"base=(0x\w+)")[1], 16)
    scout.qemu.stop()

    points = code.draw()
    (lab.folder / "plan.json").write_text(json.dumps({
        "registers": REGISTERS[lab.arch],
        "points": [base + each for each in points],
        "returns": {base + each: [base + at for at in code.returns_for(each)]
                    for each in points},
        "end": base + code.starts["ktap_print_end"]}))
    lab.boot(*options, extra_arguments=("-S",), **machine).gdb(
        load_symbols(lab.elf, base),
        "set backtrace past-main on", "set backtrace past-entry on",
        "set print frame-info location", "set print frame-arguments none",
        f"tbreak *{base + code.starts['runner_run']:#x}", "continue",
        f"source {Path(__file__).with_name('unwind_gdb_script.py')}",
        f"python compare({str(lab.folder)!r})", resume=False, seconds=240)

    found = json.loads((lab.folder / "points.json").read_text())
    for point in found:
        for name in "sure", "guessed", "gdb":
            point[name] = [pc - base for pc in point[name]]
    return found


def test_the_unwinder_agrees_with_gdb(lab):
    code = Code(lab.elf, lab.arch)
    points = visit_points(lab, code)
    kinds = Counter(code.kind_of(each["gdb"][0]) for each in points)

    totals = Counter()
    for point in points:
        sure, guessed, true = (
            Counter(point[name]) for name in ("sure", "guessed", "gdb"))
        callers = Counter(point["gdb"][1:])
        totals.update(
            frames=true.total(), missed=(true - sure).total(),
            invented=(sure - true).total(), callers=callers.total(),
            guesses=guessed.total(), right=(guessed & callers).total())
    precision = totals["right"] / totals["guesses"]
    recall = totals["right"] / totals["callers"]
    print(f"\n{lab.arch}: {len(points)} points {dict(kinds)}, {dict(totals)}, "
          f"{dict(Counter(each['status'] for each in points))}, "
          f"precision {precision:.1%}, recall {recall:.1%}")

    for point in points:
        sure = point["sure"]
        if point["status"] == "UNWIND_END":
            assert sure == point["gdb"]
        else:
            # Only the image's own assembly may cut a chain short.
            assert sure == point["gdb"][:len(sure)]
            assert point["status"] == "UNWIND_UNKNOWN_CALLER"
            assert code.kind_of(sure[-1]) == "assembly"
    assert len(points) >= LEAST_POINTS
    assert min(kinds[kind] for kind in ONE_IN) >= LEAST_OF_EACH_KIND
    assert precision >= LEAST_PRECISION
    assert recall >= LEAST_RECALL
