"""Generates, as assembly, the tables in which the image describes its code.

To add a table, write a function that turns a Program into lines, add it to
TABLES and declare its symbols in arch/image.h. It may depend on the addresses
of code, but not of data, which moves when the tables are filled.
"""

import argparse
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, zip_longest
from pathlib import Path

import hints
import listing
from elf import BuildError, Elf, Symbol

TOOL_DEADLINE_SECONDS = 60


@dataclass(frozen=True)
class Program:
    elf: Elf
    tool_prefix: str

    def binutils(self, tool: str, *arguments: str) -> str:
        return subprocess.run(
            [self.tool_prefix + tool, *arguments], stdout=subprocess.PIPE,
            text=True, check=True, timeout=TOOL_DEADLINE_SECONDS,
            env={**os.environ, "LC_ALL": "C"}).stdout

    @property
    def architecture(self) -> hints.Architecture:
        return hints.ARCHITECTURES[self.elf.file["e_machine"]]

    @cached_property
    def code(self) -> list[listing.Instruction]:
        return listing.instructions(self.binutils(
            "objdump", "-d", "--no-show-raw-insn", str(self.elf.path)))

    @cached_property
    def symbols(self) -> list[Symbol]:
        return self.elf.symbols()

    @cached_property
    def functions(self) -> list[Symbol]:
        """Some of newlib's assembly does not mark its functions as such."""
        symbols = self.symbols
        unmarked = hints.call_targets(self.architecture, self.code) - {
            each.address for each in symbols if each.is_function}
        # Names with a dollar sign only tell code from data.
        return [each for each in symbols if each.is_function
                or each.address in unmarked and not each.name.startswith("$")]

    def hints_by_address(self) -> dict[int, hints.Hint]:
        return hints.find_hints(
            self.architecture, self.code, self.elf.descriptions(),
            {each.address for each in self.functions})


def data_object(name: str, lines: Iterable[str]) -> Iterator[str]:
    yield ".balign 8"
    yield f".globl {name}"
    yield f".hidden {name}"
    yield f".type {name}, %object"
    yield f"{name}:"
    yield from lines
    yield f".size {name}, . - {name}"


def source_name(symbol: str) -> str:
    """Drops the suffixes of the compiler's clones, such as `.isra.0`."""
    return symbol.partition(".")[0]


def function_names(program: Program) -> dict[int, str]:
    aliases: dict[int, set[str]] = defaultdict(set)
    for symbol in program.functions:
        aliases[symbol.address].add(source_name(symbol.name))
    names = {address: min(choices) for address, choices in aliases.items()}

    # People check a backtrace against addr2line, so it settles ties.
    shared = [address for address in aliases if len(aliases[address]) > 1]
    if shared:
        answers = program.binutils(
            "addr2line", "-afie", str(program.elf.path), *map(hex, shared))
        for address, answer in zip(shared, f"\n{answers}".split("\n0x")[1:]):
            # Inlined functions come first, each as a name and a place.
            outermost = source_name(answer.splitlines()[-2])
            if outermost in aliases[address]:
                names[address] = outermost
    return names


def symbol_table(program: Program | None) -> Iterator[str]:
    functions = sorted(function_names(program).items()) if program else []
    places = accumulate(
        (len(name.encode()) + 1 for _, name in functions), initial=0)

    yield from data_object("image_symbol_count", [f".long {len(functions)}"])
    yield from data_object("image_symbols", (
        f".long {address:#x} /* {name} */, {place}"
        for (address, name), place in zip(functions, places)))
    yield from data_object(
        "image_symbol_names", (f'.asciz "{name}"' for _, name in functions))


def hint_entries(program: Program) -> list[int]:
    start = next(each.address for each in program.symbols
                 if each.name == "image_text_start")
    return list(hints.encode(program.hints_by_address(), start))


def hint_table(program: Program | None) -> Iterator[str]:
    entries = hint_entries(program) if program else []
    yield from data_object("image_hint_count", [f".long {len(entries)}"])
    yield from data_object(
        "image_hints", (f".long {entry:#x}" for entry in entries))


# Given None, each defines the same symbols, for the first link.
TABLES: list[Callable[[Program | None], Iterator[str]]] = [
    symbol_table, hint_table]


def generate(program: Program | None) -> list[str]:
    lines = ['.section .tables, "a"']
    for table in TABLES:
        lines.extend(table(program))
    return lines


def check(program: Program, linked: Path) -> None:
    pairs = zip_longest(linked.read_text().splitlines(), generate(program))
    for number, (held, needed) in enumerate(pairs, start=1):
        if held != needed:
            raise BuildError(
                f"code moved between the two links: {linked}:{number} is "
                f"{held!r}, but {program.elf.path} needs {needed!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("empty", help="print tables with no entries")
    generator = commands.add_parser("generate", help="print an ELF's tables")
    checker = commands.add_parser("check", help="compare them with a file")
    for command in generator, checker:
        command.add_argument("tool_prefix")
        command.add_argument("elf", type=Path)
    checker.add_argument("tables", type=Path)
    arguments = parser.parse_args()

    if arguments.command == "empty":
        print(*generate(None), sep="\n")
        return
    program = Program(Elf(arguments.elf), arguments.tool_prefix)
    if arguments.command == "generate":
        print(*generate(program), sep="\n")
    else:
        check(program, arguments.tables)


if __name__ == "__main__":
    try:
        main()
    except (BuildError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"tables: {error}")
