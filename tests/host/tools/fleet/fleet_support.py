"""Fleets of logs. qemu.log is one real boot, and qemu-figures.txt has the
figures of 40 boots of that machine, a line each, with their real noise."""

import random
import re
from pathlib import Path

GOOD = Path(__file__).with_name("qemu.log").read_text()
BOOTS = [list(map(float, line.split())) for line in Path(__file__).with_name(
    "qemu-figures.txt").read_text().splitlines()]
FIGURE = re.compile(r"(?:(?<= value=)|(?<=\d=))\d+\.\d{3}\b")
FIRMWARE = "EFI Development Kit II / OVMF 0.0.0 02/06/2015, UEFI 2.7"


def edit(log, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2]):
        assert old in log
        log = log.replace(old, new)
    return log


def machine(number, figures=BOOTS[0]):
    """It differs from the others in all that healthy machines do."""
    values = iter(figures)
    return edit(
        FIGURE.sub(lambda _: f"{next(values):.3f}", GOOD),
        "0041701", f"{41700 + number:07}", "4f300001", f"4f30{number:04}",
        "2445736", str(2445000 + number), "2826788557", str(number),
        "0xe020000000", hex(0xe020000000 + (number << 21)),
        "ms=11,", f"ms={number},", "RAM: 511", f"RAM: {511 - number % 2}",
        "# PCI: ", f"# net: driver snp, MAC 52:54:00:12:34:{number % 256:02x}"
        f"\n# net: up: address 10.0.0.{number % 256}/24\n# PCI: ")


def real_fleet():
    return {f"node{number:02}.log": machine(number, figures)
            for number, figures in enumerate(BOOTS, start=1)}


def made_up_figures(generator, noise=0.03):
    return [each * generator.lognormvariate(0, noise) for each in BOOTS[0]]


def made_up_fleet(count):
    generator = random.Random(count)
    return {f"node{number:02}.log": machine(number, made_up_figures(generator))
            for number in range(1, count + 1)}


def slowed(log, factor, prefix="wc."):
    return re.sub(
        rf"^# \w+ id={prefix}.*unit=MB/s.*", lambda line: FIGURE.sub(
            lambda each: f"{float(each[0]) * factor:.3f}", line[0]),
        log, flags=re.MULTILINE)


def failing(log, cause="8 words differ; the first is at offset 0x40"):
    return edit(log, "ok 5 ", f"# FAIL tests/wc.c:7: {cause}\nnot ok 5 ",
                "verdict=pass pass=12 fail=0", "verdict=fail pass=11 fail=1")


def with_five_faults(fleet):
    for name, spoil in (
            ("node07.log", lambda log: edit(log, "RAM: 510", "RAM: 255")),
            ("node12.log", lambda log: edit(log, "0.0.0 02", "0.0.1 02")),
            ("node23.log", lambda log: edit(log, " width=16", " width=8")),
            ("node31.log", lambda log: slowed(log, 0.5)),
            ("node38.log", failing)):
        fleet[name] = spoil(fleet[name])
    return fleet
