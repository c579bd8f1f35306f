"""Turns a good run into a plumb.cfg that fails a lesser machine.

Grants are consent to overwrite, so they and all that needs them stay comments
unless the user asks. No other option of the run is copied unless it is listed.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..errors import UsageError
from ..log.ktap import Outcome, Verdict
from ..log.measurements import REPETITION
from ..log.record import Record
from . import golden_devices, steady

# The image's limits.
MOST_FILE_BYTES = 64 << 10
MOST_PATTERN_CHARACTERS = 159
MOST_OPTIONS_CHARACTERS = 446

MARGIN_PERCENT = 30.0
LINE_CHARACTERS = 80
# How the tests ran. None of these writes to a device or names one machine.
MANNER = ("takeover", "console", "paging", "e2h", "all-ram", "duration",
          "timeout", "strict")
GRANTS = ("bar", "device", "bind", "assign-pci", "wc-counter", "wc-min-rate",
          "wc-sequences", "wc-partial", "cpu")
# Any other test, such as a user's own for a card, may need a grant.
UNGRANTED_TESTS = ("bench.", "firmware.", "mm.", "pci.", "profile.",
                   "selftest.", "smp.", "unwind.")
# These follow from options that the file replaces or leaves out.
UNWANTED_TESTS = ("machine.expect", "pci.expect", "metrics.limits", "net.",
                  "bench.net.")
GRANT_NOTE = re.compile(r"(?:grant \d+|device): (\w+:\w+:\w+\.\d) ")

# Medians and sustained rates. Tails, extremes and counts vary too much.
TIMED = re.compile(
    r"wc\.(?:matrix\.\w+\.\w+\.(?:write|latency)|latency\.\w+\.median|"
    r"reads\.[\w.-]+)")
COUNTED = re.compile(r"(?:mlx5|wc\.counters)\.[\w-]+\.paced\.rate")
# A lower share of whole writes is a matter of chance.
LEAST_STEADY_PERCENT = 90


@dataclass(frozen=True)
class Golden:
    text: str
    # What the file does not check, for its maker to hear at once.
    caveats: list[str]


def comment(text: str) -> list[str]:
    return ["", *textwrap.wrap(text, LINE_CHARACTERS, initial_indent="# ",
                               subsequent_indent="# ", break_on_hyphens=False)]


def setting(key: str, value: str) -> str:
    if re.search(r"[\s#']", value):
        value = f'"{value}"'
    return f"{key} = {value}" if value else key


def name_list(key: str, names: Iterable[str]) -> list[str]:
    return [f"{key} = {line.replace(' ', ',')}" for line in textwrap.wrap(
        " ".join(dict.fromkeys(names)), LINE_CHARACTERS - len(key) - 3,
        break_long_words=False, break_on_hyphens=False)]


def firmware_pattern(name: str) -> str:
    """A pattern has no escapes, so `?` stands for what it cannot hold. Of a
    long name the end is kept, which has the version and the date."""
    pattern = re.sub(r'[*="]', "?", name)
    if len(pattern) > MOST_PATTERN_CHARACTERS:
        return "*" + pattern[1 - MOST_PATTERN_CHARACTERS:].lstrip()
    return pattern


class Writer:
    def __init__(self, record: Record, grants: bool, margin: float | None
                 ) -> None:
        self.record, self.grants, self.margin = record, grants, margin
        self.notes = steady.header(record)
        self.caveats: list[str] = []
        line = record.inventory.get("options", "")
        words = [quoted or bare for quoted, bare
                 in re.findall(r'"([^"]*)"|(\S+)', line)]
        self.is_cut = len(line) >= MOST_OPTIONS_CHARACTERS
        if self.is_cut:
            words.pop()
            self.caveats.append(
                "the log's options: line is cut short; add any --known, "
                "--takeover or grant that it lacks")
        self.options = [word.removeprefix("--").partition("=")[::2]
                        for word in words]
        self.granted = {match[1] for match in
                        filter(None, map(GRANT_NOTE.match, self.notes))}
        self.tests = [
            (REPETITION.sub("", each.name), each.outcome)
            for each in record.report.results
            if not each.name.startswith(UNWANTED_TESTS)]

    def has(self, option: str) -> bool:
        return any(key == option for key, _ in self.options)

    def copy(self, keys: Iterable[str]) -> list[str]:
        return [setting(*each) for each in self.options if each[0] in keys]

    def check(self) -> None:
        record = self.record
        if record.verdict is not Verdict.PASSED:
            raise UsageError(
                f"{record.title} is no good run to copy: "
                f"{record.verdict.name} ({record.detail})")
        if self.has("dry-run") or any(
                each.reason == "this is a dry run"
                for each in record.report.results):
            raise UsageError(
                f"{record.title} is a dry run, which vouches for nothing")
        if self.has("assign-pci") and not self.grants:
            raise UsageError(
                f"{record.title} found its devices with --assign-pci, which "
                "writes to them; --grants lets the file do the same")

    def plan(self) -> Iterator[str]:
        """It comes first, so that the next log's options: line has it."""
        known = [name for key, value in self.options if key == "known"
                 for name in value.split(",")]
        known += [name for name, outcome in self.tests
                  if outcome is Outcome.KNOWN and name not in known]
        lines = [*self.copy(MANNER), *name_list("known", known)]
        if any(each.why.startswith("left out") for each in self.record.gaps):
            lines += name_list("run", [
                "machine.expect", *(name for name, _ in self.tests)])
        if lines:
            yield from comment("How the tests ran") + lines

    def machine(self) -> Iterator[str]:
        cpus, ram = (steady.leading_number(self.record, key)
                     for key in ("CPUs", "RAM"))
        name = steady.firmware(self.record)
        yield from comment("The machine")
        for what, term in (
                ("CPUs", cpus and f"cpus={cpus}"),
                ("RAM", ram and f"ram={ram}M"),
                ("firmware", name and f"firmware={firmware_pattern(name)}")):
            if term:
                yield setting("expect", f"machine,{term}")
            else:
                self.caveats.append(f"the log does not give the {what}")

    def needs_grant(self, test: str) -> bool:
        return bool(self.granted) and not test.startswith(UNGRANTED_TESTS)

    def required(self, granted: bool) -> list[str]:
        """A name also matches the longer ones that start with it."""
        unsure = [f"{name}." for name, outcome in self.tests
                  if outcome is not Outcome.PASS]
        return name_list("require", (
            name for name, _ in self.tests
            if self.needs_grant(name) == granted
            and not name.startswith(steady.RACES)
            and not any(each.startswith(f"{name}.") for each in unsure)))

    def has_steady_timing(self) -> bool:
        """An emulator need not say that it is one, but gains nothing from
        write combining."""
        return not steady.may_be_guest(self.record) and any(
            (each.question, each.answer) == ("type-in-effect", "yes")
            for answers in self.record.bars.values() for each in answers)

    def limits(self) -> Iterator[str]:
        """One limit covers all grants and rounds, so the worst one sets it."""
        timed = self.margin is not None or self.has_steady_timing()
        share = (self.margin or MARGIN_PERCENT) / 100
        values: dict[tuple[str, str], list[float]] = {}
        for each in self.record.metrics:
            values.setdefault((each.id, each.unit), []).append(each.value)
        if not timed and any(TIMED.fullmatch(name) for name, _ in values):
            self.caveats.append(
                "timings have no limits, as they may be an emulator's or a "
                "guest's; --margin sets them all the same")
        for (name, unit), seen in values.items():
            if timed and TIMED.fullmatch(name) and unit == "ns":
                most = max(seen) / (1 - share) + steady.slack(name, unit)
                yield f"max = {name}:{most:.3f}"
            elif (timed and TIMED.fullmatch(name)) or (
                    COUNTED.fullmatch(name)
                    and min(seen) >= LEAST_STEADY_PERCENT):
                yield f"min = {name}:{min(seen) * (1 - share):.3f}"

    def grant_section(self) -> Iterator[str]:
        if not self.granted and not self.has("assign-pci"):
            return
        stated = sum(key in ("bar", "device", "bind")
                     for key, _ in self.options)
        if self.grants and self.is_cut and stated < len(self.granted):
            raise UsageError(f"{self.record.title}: its options: line is cut "
                             "short, and lacks some of the grants")
        lines = [*self.copy(GRANTS), *self.required(True), *self.limits()]
        if self.grants:
            self.caveats.append(
                "every machine that boots with this file has these devices "
                f"OVERWRITTEN: {', '.join(sorted(self.granted))}")
            yield from comment("The grants, and what needs them") + lines
            return
        self.caveats.append(
            "the grants, and the tests and limits that need them, are "
            "comments; --grants puts them in force")
        yield from comment("The grants, which OVERWRITE devices' contents, "
                           "and what needs them")
        yield from (f"# {line}" for line in lines)

    def unsized(self) -> set[str]:
        """Where firmware gives no sizes, a BAR has one only if granted."""
        by_grant = any(note.startswith("PCI: ECAM shows")
                       for note in self.notes) or any(
            name.startswith("bar") and "cpu" in fields and "size" not in fields
            for function in self.record.functions.values()
            for name, fields in function.records.items())
        return self.granted if by_grant and not self.grants else set()

    def devices(self, room: int) -> list[str]:
        groups = list(golden_devices.expectations(
            self.record.functions, self.unsized()))
        if not groups:
            self.caveats.append(
                "no device is checked, as the log has no pci.inventory")
            return []
        for is_whole in True, False:
            lines = comment("Devices, links and BARs") + [
                setting("expect", value) for shared, own in groups
                for value in (shared, *(own if is_whole else ()))]
            if len("\r\n".join(lines)) <= room:
                return lines
            self.caveats.append("to fit in 64 KiB, links and BARs are checked "
                                "only where all functions of an ID agree")
        raise UsageError(f"{self.record.title} has too many kinds of device "
                         "for a plumb.cfg of 64 KiB")

    def write(self) -> Golden:
        self.check()
        before = [*self.plan(), *self.grant_section(), *self.machine()]
        if after := self.required(False):
            after = comment("Tests that must not skip. Races between CPUs are "
                            "not named, as a busy host skips them.") + after
        # The rest is for the comments on top, and for an editor's CR LF.
        room = MOST_FILE_BYTES - 4096 - len("\r\n".join(before + after))
        devices = self.devices(room)
        name = self.record.inventory.get("machine", "a machine")
        top = comment(f"Made by plumb golden from a good run of {name}.")[1:]
        for each in self.caveats:
            top += comment(f"Note: {each}.")[1:]
        return Golden("\n".join([*top, *before, *devices, *after, ""]),
                      self.caveats)
