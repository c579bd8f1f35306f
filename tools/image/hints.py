"""Works out, for each instruction, where its caller's address is.

Call frame information says so for compiled code. newlib's assembly has none,
so code that is not described is followed instruction by instruction.
arch/unwind/hints.h defines the result.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from elf import BuildError, Description, Rules
from listing import Instruction

WORD_BYTES = 8
WORDS_SHIFT = 3
OFFSET_SHIFT = 10
MAX_WORDS = (1 << OFFSET_SHIFT - WORDS_SHIFT) - 1
MAX_CODE_BYTES = 1 << 32 - OFFSET_SHIFT


class Kind(IntEnum):
    FRAME = 0
    RECORD = 1
    RETURN = 2
    LINK = 3
    UNKNOWN = 4


class Hint(NamedTuple):
    kind: Kind
    bytes: int = 0


UNKNOWN = Hint(Kind.UNKNOWN)


@dataclass(frozen=True)
class Architecture:
    # DWARF's register numbers.
    sp: int
    fp: int
    return_address: int
    at_entry: Hint
    # Patterns for the start of an instruction, as objdump prints it.
    call: str
    jump: str
    no_successor: str
    padding: str
    # An instruction after which `at_entry` no longer holds.
    disturbs: str
    push: str = "(?!)"
    pop: str = "(?!)"
    reloads_record: str = "(?!)"


X86_64 = Architecture(
    sp=7, fp=6, return_address=16, at_entry=Hint(Kind.RETURN),
    call="call", jump="j|loop", no_successor="jmp|(repz )?ret|ud2",
    padding="(data16 |cs )*nop|xchg %ax,%ax|int3",
    disturbs=r"push|pop[fqw]*\b|call|enter|leave|[il]ret|xchg %[re][sb]p"
             r"|.*[ ,]%[re]?[sb]pl?$",
    push="push[fq]*( |$)", pop="pop[fq]*( (?!%r[sb]p)|$)")
AARCH64 = Architecture(
    sp=31, fp=29, return_address=30, at_entry=Hint(Kind.LINK),
    call="bl ", jump=r"b[ .]|[ct]bn?z", no_successor="br? |e?ret",
    padding="nop|udf", disturbs=r"bl(r\w*)? |eret|.*\b[xw](29|30)\b",
    reloads_record="ldp x29, x30,")

ARCHITECTURES = {"EM_X86_64": X86_64, "EM_AARCH64": AARCH64}


def hint_from_rules(arch: Architecture, rules: Rules) -> Hint:
    cfa = rules["cfa"]
    if cfa.reg not in (arch.fp, arch.sp):
        return UNKNOWN
    # Where each register is saved, as an offset from cfa.reg.
    places: dict[int, int] = {}
    for register in arch.fp, arch.return_address:
        rule = rules.get(register)
        if rule and rule.type == rule.OFFSET:
            places[register] = cfa.offset + rule.arg
        elif rule and rule.type != rule.SAME_VALUE:
            return UNKNOWN
    fp, pc = places.get(arch.fp), places.get(arch.return_address)

    if cfa.reg == arch.fp:
        return Hint(Kind.FRAME) if (fp, pc) == (0, WORD_BYTES) else UNKNOWN
    # After a pop, the rule may still place fp below the stack pointer.
    if fp is None or fp < 0:
        return Hint(Kind.LINK) if pc is None else Hint(Kind.RETURN, pc)
    return Hint(Kind.RECORD, fp) if pc == fp + WORD_BYTES else UNKNOWN


def described(arch: Architecture, body: Sequence[Instruction],
              rows: dict[int, Rules]) -> Iterator[tuple[int, Hint]]:
    hint = UNKNOWN
    reloaded = False
    for address, text in body:
        if address in rows:
            hint = hint_from_rules(arch, rows[address])
        # gcc's rules stay based on x29 for a while after it is reloaded.
        stale = reloaded and hint.kind is Kind.FRAME
        yield address, arch.at_entry if stale else hint
        if re.match(arch.reloads_record, text):
            reloaded = True
        elif reloaded and re.match(arch.no_successor, text):
            reloaded = False


def followed(arch: Architecture, body: Sequence[Instruction],
             loose: Sequence[Instruction], entries: set[int]
             ) -> dict[int, Hint]:
    """Counts the pushes on each path from the entry, which may lead into the
    `loose` code that nothing describes. Gives nothing unless it is a leaf."""
    code = sorted({*body, *loose})
    index_of = {each.address: index for index, each in enumerate(code)}
    start = body[0].address
    depths: dict[int, int] = {}
    pending = [(start, 0)]
    while pending:
        address, depth = pending.pop()
        if address in entries and address != start and depth == 0:
            continue
        # A linker's veneer, for one, leads into the middle of a function.
        if address not in index_of or depths.get(address, depth) != depth:
            return {}
        if address in depths:
            continue
        depths[address] = depth
        index = index_of[address]
        text, target = code[index].text, code[index].target
        if re.match(arch.push, text):
            depth += WORD_BYTES
        elif re.match(arch.pop, text) and depth:
            depth -= WORD_BYTES
        elif re.match(arch.disturbs, text):
            return {}
        if target is not None and re.match(arch.jump, text):
            pending.append((target, depth))
        if (code[index] not in (body[-1], code[-1])
                and not re.match(arch.no_successor, text)):
            pending.append((code[index + 1].address, depth))

    if not any(depths.values()) and not any(
            re.match(arch.disturbs, text) for _, text in body):
        # Also covers code that is reached only through a jump table.
        depths.update((each.address, 0) for each in body)
    return {address: Hint(arch.at_entry.kind, depth)
            for address, depth in depths.items()}


def call_targets(arch: Architecture, code: Iterable[Instruction]) -> set[int]:
    return {each.target for each in code
            if re.match(arch.call, each.text) and each.target is not None}


def find_hints(arch: Architecture, code: Sequence[Instruction],
               descriptions: Iterable[Description], entries: set[int]
               ) -> dict[int, Hint]:
    """For all but padding. `entries` are where functions begin."""
    addresses = [each.address for each in code]
    by_start = {each.start: each for each in descriptions}
    starts = sorted(entries | set(by_start))
    found: dict[int, Hint] = {}

    def between(start: int, end: int) -> Sequence[Instruction]:
        return code[bisect_left(addresses, start):bisect_left(addresses, end)]

    covered = {each.address for start, end, _ in by_start.values()
               for each in between(start, end)}
    loose = [each for each in code if each.address not in covered]

    for start, end in zip(starts, [*starts[1:], addresses[-1] + 1]):
        if start in by_start:
            _, end, rows = by_start[start]
            body = between(start, end)
            # Assembly that omits its directives has only the entry's rules.
            if body and [hint_from_rules(arch, rules)
                         for rules in rows.values()] == [arch.at_entry]:
                found.update(followed(arch, body, [], entries))
            else:
                found.update(described(arch, body, rows))
        elif start not in covered and (body := between(start, end)):
            found.update(followed(arch, body, loose, entries))
    return {address: found.get(address, UNKNOWN) for address, text in code
            if address in found or not re.match(arch.padding, text)}


def encode(hints: dict[int, Hint], code_start: int) -> Iterator[int]:
    """One entry for each change of hint."""
    previous = None
    for address, hint in sorted(hints.items()):
        words, rest = divmod(hint.bytes, WORD_BYTES)
        if rest or not 0 <= words <= MAX_WORDS:
            hint, words = UNKNOWN, 0
        offset = address - code_start
        if offset >= MAX_CODE_BYTES:
            raise BuildError(
                f"the unwinder's hints reach only {MAX_CODE_BYTES} bytes of "
                "code")
        if hint != previous:
            yield offset << OFFSET_SHIFT | words << WORDS_SHIFT | hint.kind
        previous = hint
