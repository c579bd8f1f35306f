"""A golden file passes its own machine, and one from a greater machine fails
it. soak_golden.py has more boots, and machines that really are lesser."""

import re

from plumblib.log import ktap
from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import WINDOW_GRANT
from support.golden import fields, make_golden

# How a greater machine's log differs, and what the failure then says.
GREATER = (
    ("CPUs: 2", "CPUs: 3", "expected 3 CPUs, actual 2"),
    (r"RAM: \d+", "RAM: 1024", "expected at least 896 MiB"),
    ('"v2"', '"v3"', "the firmware is"),
    ("id=1234:11e8", "id=1234:11e9", "expected 1 function, actual 0"),
    ("size=4M", "size=8M", "expected 8 MiB in BAR 2, actual 4 MiB"),
    (" width=16", " width=32", "expected x32, actual x16"),
    (r"(combining.write value=)", r"\g<1>999999", "--min=wc.matrix"))


def test_a_golden_file_passes_only_its_own_machine(lab, root):
    machine = fields(bar="4M")
    log = lab.run_to_end("--run=pci.inventory,wc.matrix",
                         f"{WINDOW_GRANT}@0+64K", **machine).text
    greater = log
    for old, new, _ in GREATER:
        greater = re.sub(old, new, greater)
    disk = lab.make_disk()
    disk.write("0.cfg", make_golden(root, log))
    disk.write("1.cfg", make_golden(root, log, "--grants"))
    disk.write("2.cfg", make_golden(root, greater, "--grants", "--margin=50"))
    guest = lab.boot_shell(disk, [
        f"plumb.efi --config={number}.cfg --out=none" for number in range(3)],
        **machine)
    guest.wait_for_exit()

    plain, granted, lesser = ktap.parse_runs(guest.serial)
    assert plain.verdict is granted.verdict is Verdict.PASSED
    assert plain.result("wc.matrix").outcome is Outcome.SKIP
    assert granted.result("wc.matrix").outcome is Outcome.PASS
    assert len(granted.seconds) == granted.plan
    assert any(granted.seconds.values())
    assert lesser.verdict is Verdict.FAILED
    failures = "\n".join(note for _, note in lesser.notes_by_test()
                         if note.startswith("FAIL "))
    assert [words for _, _, words in GREATER if words not in failures] == []
