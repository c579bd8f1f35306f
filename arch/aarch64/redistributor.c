#include "arch/aarch64/redistributor.h"

#include "arch/io.h"

#define REDISTRIBUTOR_TYPE 0x08
#define REDISTRIBUTOR_AFFINITY 0x0c
#define TYPE_VIRTUAL_FRAMES 0x02U
#define TYPE_LAST 0x10U

/* Stops at the last redistributor and at the region's end: a read beyond either may hang. */
static uint64_t search(struct phys_range region, uint64_t stride_bytes, uint32_t affinity)
{
    for (uint64_t offset = 0; offset + 2 * GIC_FRAME_BYTES <= region.bytes;) {
        uint64_t at = region.base.value + offset;

        if (mmio_read32(vaddr(at + REDISTRIBUTOR_AFFINITY)) == affinity)
            return at;

        uint32_t type = mmio_read32(vaddr(at + REDISTRIBUTOR_TYPE));
        if (type & TYPE_LAST)
            break;
        offset += max_u64(stride_bytes, (type & TYPE_VIRTUAL_FRAMES ? 4 : 2) * GIC_FRAME_BYTES);
    }
    return 0;
}

paddr_t gic_find_redistributor(const struct machine_gic *gic, const struct machine_cpu *cpu)
{
    uint32_t affinity = bit_field(cpu->id, 39, 32) << 24 | bit_field(cpu->id, 23, 0);

    for (size_t i = 0; i < gic->redistributor_region_count; i++) {
        uint64_t found =
            search(gic->redistributor_regions[i], gic->redistributor_stride_bytes, affinity);

        if (found)
            return paddr(found);
    }
    return cpu->redistributor;
}
