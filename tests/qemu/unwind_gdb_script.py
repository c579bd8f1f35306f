"""Runs inside gdb, for test_unwind_gdb.py.

It stops once at each planned address that the image reaches, and keeps gdb's
backtrace, the registers and the live stacks. When the run is over it puts each
of those back, and calls the image's unwinder on them. Calling it on the spot
would leave its own return addresses for later scans to find.
"""

import json
import struct
from dataclasses import dataclass, field
from pathlib import Path

import gdb

MARK_TRAP = 0xffffffffd4524150
WORD_MASK = (1 << 64) - 1
SCRATCH_BYTES = 4096

machine = gdb.selected_inferior()


def number(expression):
    return int(gdb.parse_and_eval(f"(long)({expression})")) & WORD_MASK


def words(address, count):
    return struct.unpack(f"<{count}Q", machine.read_memory(address, 8 * count))


def run(command):
    gdb.execute(command, to_string=True)


class Stops(set):
    """Breakpoints that only QEMU knows of: gdb is slow with a thousand."""

    def plant(self, addresses):
        for address in set(addresses) - self:
            assert machine.connection.send_packet(f"Z0,{address:x},1") == b"OK"
            self.add(address)

    def lift(self, addresses):
        for address in set(addresses) & self:
            assert machine.connection.send_packet(f"z0,{address:x},1") == b"OK"
            self.remove(address)


@dataclass
class Point:
    registers: list
    frames: list = field(default_factory=list)
    # The live part of each stack, by its address.
    memory: dict = field(default_factory=dict)


class Comparison:
    def __init__(self, plan):
        self.plan = plan
        # In the order of struct unwind_registers.
        self.names = plan["registers"]
        self.stacks = [words(number(f"&cpus->stacks[{i}]"), 2)
                       for i in range(number("sizeof(cpus->stacks) / 16"))]

    def registers(self):
        frame = gdb.newest_frame()
        return [int(frame.read_register(name)) & WORD_MASK
                for name in self.names]

    def set_registers(self, values):
        for name, value in zip(self.names, values):
            run(f"set ${name} = {value:#x}")

    def top_of(self, address):
        return next((high for low, high in self.stacks
                     if low <= address <= high), None)

    def keep_stack(self, point, sp):
        point.memory[sp] = machine.read_memory(sp, self.top_of(sp) - sp)

    def backtrace(self, point):
        """gdb stops at exception entry, so it is given the registers that
        were saved there, and goes on."""
        frame = last = newest = gdb.newest_frame()
        while frame:
            if frame.type() == gdb.NORMAL_FRAME:
                point.frames.append(frame.pc())
            last, frame = frame, frame.older()
        record = int(last.read_register(self.names[2]))
        if last != newest and words(record, 2)[1] == MARK_TRAP:
            own, interrupted = self.registers(), words(record, 6)[2:]
            self.keep_stack(point, interrupted[1])
            self.set_registers(interrupted)
            self.backtrace(point)
            self.set_registers(own)

    def visit(self):
        """Where gdb has no true rules, a point waits until the code is back
        in its caller, and gdb is asked there."""
        planned, end = set(self.plan["points"]), self.plan["end"]
        stops, returns, waiting = Stops(), set(), []
        stops.plant([*planned, end])
        while (registers := self.registers())[0] != end:
            pc, sp, fp = registers[:3]
            stops.lift([pc])
            # Calls to firmware run on its stack, outside Plumb's world.
            if pc in planned and self.top_of(sp) and self.top_of(fp):
                point = Point(registers)
                self.keep_stack(point, sp)
                if later := self.plan["returns"][str(pc)]:
                    point.frames.append(pc)
                    waiting.append(point)
                    returns.update(later)
                    stops.plant(returns - {pc})
                else:
                    self.backtrace(point)
                yield point
            planned.discard(pc)
            if pc in returns:
                stops.lift(returns - planned)
                returns.clear()
                run("stepi")
                while waiting:
                    self.backtrace(waiting.pop())
            else:
                run("continue")
        stops.lift(stops)

    def inspect(self, points):
        registers, sure, guessed = (
            number(f"&unwind_inspection.{name}")
            for name in ("registers", "sure", "guessed"))
        run(f"set $sp = {self.stacks[0][0] + SCRATCH_BYTES:#x}")
        for point in points:
            for address, contents in point.memory.items():
                machine.write_memory(address, contents)
            machine.write_memory(
                registers, struct.pack("<4Q", *[*point.registers, 0][:4]))
            gdb.parse_and_eval("unwind_inspect()")
            yield {
                "gdb": point.frames,
                "sure": words(sure, 1 + words(sure, 1)[0])[1:],
                "guessed": words(guessed, 1 + words(guessed, 1)[0])[1:],
                "status": str(gdb.parse_and_eval("unwind_inspection.status"))}


def compare(folder):
    comparison = Comparison(json.loads(Path(folder, "plan.json").read_text()))
    points = list(comparison.visit())
    Path(folder, "points.json").write_text(
        json.dumps(list(comparison.inspect(points))))
