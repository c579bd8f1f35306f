"""The audit of firmware, with faults that a debugger plants in edk2.

test_machines.py and test_uboot.py run it on firmware as it comes.
"""

import re

from plumblib.log.ktap import Outcome
from support.debugger import Debugger

MACHINES = {
    # Both have four levels, and map RAM in pages of 2 MiB.
    "x86_64": ("qemu64", "$cr3", 0, 0xfed00000,
               "set x86_entry.cr0 |= 8", "entry-state: .*CR0.TS is set"),
    "aarch64": ("cortex-a57", "$TTBR0_EL1", 1 << 30, 0x09000000,
                "set arm_entry.isr = 0x100", "serror: .* pending"),
}
SPARE_OFFSET = 240 << 20
ROOT_ENTRY_BYTES = 1 << 39


def test_wild_tables_are_not_followed_and_a_bad_entry_state_fails(lab):
    cpu, root, ram, device, spoil, failure = MACHINES[lab.arch]
    spare = ram + SPARE_OFFSET
    debugger = Debugger(lab, "--run=firmware.*", "--finish=poweroff", cpu=cpu,
                        cpu_count=1, memory_mib=512, nvme=False)
    debugger.run(
        "hbreak *efi_take_handover", "continue", spoil,
        f"set $table = (long *)({root} & 0xfffffffff000)",
        # One table in a device, and one in RAM that is no longer mapped.
        f"set $table[20] = {device | 3}", f"set $table[21] = {spare | 3}",
        *(f"set $table = (long *)($table[{spare >> shift}] & 0xfffffffff000)"
          for shift in (39, 30)),
        f"set $table[{spare >> 21 & 511}] = 0")
    debugger.resume()
    report, text = debugger.guest.wait_for_report(), debugger.guest.text

    assert report.names(Outcome.FAIL) == ["firmware.entry"]
    assert re.search(f"# FAIL {failure}", text)
    assert re.search(f"WARN firmware table-outside-ram: .*{device:#x}", text)
    assert re.search(f"WARN firmware table-in-free-ram: .*{spare:#x}", text)
    assert (f"safe to read: {20 * ROOT_ENTRY_BYTES:#x}-"
            f"{22 * ROOT_ENTRY_BYTES - 1:#x}") in text
    debugger.guest.wait_for_exit()
