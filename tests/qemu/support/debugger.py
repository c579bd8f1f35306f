"""Stops the image at a function, without a race against the guest."""

import re
import time
from typing import Any

from elf import Elf
from plumblib.errors import DeadlineError

from .gdb import load_symbols
from .guest import POLL_SECONDS, WAIT_SECONDS
from .lab import Lab
from .patch import ENDLESS_LOOP, patched_image


class Debugger:
    """Boots a copy of the image that spins in efi_main(), then puts the
    real instruction back. The machine stays stopped between calls."""

    def __init__(self, lab: Lab, *options: str, **fields: Any) -> None:
        elf = Elf(lab.elf)
        gate = next(
            each.address for each in elf.symbols() if each.name == "efi_main")
        loop = ENDLESS_LOOP[lab.arch]
        text = elf.loads[0]
        original = text.data()[gate - text["p_vaddr"]:][:len(loop)]
        copy = patched_image(lab, "efi_main", loop)

        self.guest = lab.boot(*options, image=copy, **fields)
        self.base = self._wait_at(gate, loop)
        self._symbols = load_symbols(lab.elf, self.base)
        self.run(*(f"set *(char *){self.base + gate + index:#x} = {byte}"
                   for index, byte in enumerate(original)))

    def _wait_at(self, gate: int, loop: bytes) -> int:
        """Gives where firmware put the image, which it identity-maps."""
        qmp = self.guest.qmp
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            pc = re.search(r"(?:RIP|PC)=(\w+)", qmp.monitor("info registers"))
            base = int(pc[1], 16) - gate if pc else -1
            if (base > 0 and qmp.read_physical(base, 2) == b"MZ"
                    and qmp.read_physical(base + gate, len(loop)) == loop):
                return base
            time.sleep(POLL_SECONDS)
        raise DeadlineError(f"the image did not start in {WAIT_SECONDS} s")

    def run(self, *commands: str) -> str:
        return self.guest.gdb(self._symbols, *commands, resume=False)

    def values(self, *expressions: str, after: tuple[str, ...] = ()
               ) -> list[int]:
        """Evaluates the expressions, after the commands."""
        output = self.run(*after, *(
            f'printf "value %#lx\\n", {each}' for each in expressions))
        return [int(each, 16)
                for each in re.findall(r"^value (\w+)$", output, re.MULTILINE)]

    def run_to(self, function: str) -> list[str]:
        """Gives the log at that moment, printed yet or not."""
        output = self.run(
            f"hbreak *{function}", "continue", "echo <log>\\n",
            "printf \"%s\", 'log.c'::store.text", "echo </log>\\n")
        return output.split("<log>\n")[1].split("</log>")[0].splitlines()

    def resume(self) -> None:
        self.guest.qmp.execute("cont")
