"""Which instruction each kind of barrier becomes, read from one of its users.
QEMU does not tell a weak barrier from a strong one."""

import re

from tests.host.arch.disassembly import functions

BARRIER = re.compile(r"(dsb|dmb) \w+|isb|[lms]fence|dc \w+|ic \w+|clflush")

# For each source and function, in order.
EXPECTED = {
    "x86_64": {
        ("arch/x86_64/mmu", "mmu_publish"): ["mfence"],
        ("arch/x86_64/mmu", "mmu_flush_cache"): ["clflush", "mfence"],
        # SFENCE would let the reads overtake the stores.
        ("drivers/nvme/queue", "nvme_blank_window"): ["mfence", "lfence"],
    },
    "aarch64": {
        ("arch/aarch64/mmu", "mmu_publish"): ["dsb ishst", "isb"],
        ("arch/aarch64/mmu", "mmu_flush_cache"): ["dc civac", "dsb sy"],
        ("arch/aarch64/mmu", "mmu_publish_code"): [
            "dc civac", "dsb sy", "ic ialluis", "dsb ish", "isb"],
        # The last is on the path that only an erratum takes.
        ("drivers/nvme/queue", "nvme_blank_window"): [
            "dsb st", "dsb ld", "dmb osh"],
        # A device is outside the inner shareable domain.
        ("mm/dma", "dma_to_device"): ["dmb oshst"],
        ("mm/dma", "dma_from_device"): ["dmb oshld"],
    },
}
FULL_BARRIER = {"x86_64": r"xchg %\w+,.*\(|mfence", "aarch64": "dmb ish$"}


def code_of(arch, build, source):
    return functions(arch, build / arch / f"obj/{source}.o")


def test_each_barrier_is_as_strong_as_its_job_needs(arch, build):
    for (source, function), expected in EXPECTED[arch].items():
        found = [match[0] for each in code_of(arch, build, source)[function]
                 if (match := BARRIER.match(each.text))]
        assert found == expected, f"{function} has {found}"


def test_a_lookup_shows_its_epoch_behind_a_full_barrier(arch, build):
    lookups = {name: body
               for name, body in code_of(arch, build, "mm/lookup").items()
               if re.match("lookup_(x86|arm)_", name)}
    assert lookups
    for name, body in lookups.items():
        assert any(re.match(FULL_BARRIER[arch], each.text)
                   for each in body), f"{name} has no full barrier"
