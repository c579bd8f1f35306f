/*
 * Host bridges' apertures. Plumb runs no AML, so it finds only those that the DSDT states as a
 * constant, `Name (_CRS, ResourceTemplate () {...})`. Sections are those of ACPI 6.5.
 */
#include "drivers/platform/acpi_tables.h"

/* 20.2.5.1 and 20.2.5.4: NameOp, the name, and BufferOp. */
#define CONSTANT_CRS "\x08_CRS\x11"
#define BYTE_PREFIX 0x0a
#define WORD_PREFIX 0x0b

/* 6.4.2 and 6.4.3 */
#define LARGE_ITEM BIT(7)
#define DWORD_SPACE 0x87
#define WORD_SPACE 0x88
#define QWORD_SPACE 0x8a
#define SPACE_TYPE 3
#define SPACE_FLAGS 5
#define SPACE_FIELDS 6
#define TYPE_MEMORY 0
#define TYPE_BUSES 2
#define CACHING_PREFETCHABLE 3
#define MEMORY_BECOMES_IO BIT(5)

enum field {
    GRANULARITY,
    MINIMUM,
    MAXIMUM,
    TRANSLATION,
    LENGTH
};

/* 20.2.4: a package's length counts its own bytes. The buffer's size comes before its contents. */
static struct span buffer_contents(struct span package)
{
    uint64_t lead = span_le(package, 0, 1);
    size_t more = lead >> 6;
    size_t bytes = more ? (lead & 0xf) | span_le(package, 1, more) << 4 : lead;
    struct span body = span_from(span_part(package, 0, bytes), 1 + more);
    uint64_t prefix = span_le(body, 0, 1);

    if (prefix != BYTE_PREFIX && prefix != WORD_PREFIX)
        return (struct span){0};
    return span_from(body, prefix == BYTE_PREFIX ? 2 : 3);
}

/* Takes the first descriptor off the list. It is empty at the end. */
static struct span take_descriptor(struct span *list)
{
    uint64_t tag = span_le(*list, 0, 1);
    size_t bytes = tag & LARGE_ITEM ? 3 + span_le(*list, 1, 2) : 1 + bit_field(tag, 2, 0);
    struct span descriptor = span_part(*list, 0, bytes);

    *list = span_from(*list, bytes);
    return descriptor;
}

/* Of a descriptor of that type of address space, and otherwise 0. */
static uint64_t read_field(struct span descriptor, unsigned type, enum field field)
{
    uint64_t tag = span_le(descriptor, 0, 1);
    size_t bytes = tag == WORD_SPACE ? 2 : tag == DWORD_SPACE ? 4 : tag == QWORD_SPACE ? 8 : 0;

    if (span_le(descriptor, SPACE_TYPE, 1) != type)
        return 0;
    return span_le(descriptor, SPACE_FIELDS + field * bytes, bytes);
}

/* Only a host bridge has bus numbers among its resources. */
static bool find_buses(struct span list, struct pci_aperture *aperture)
{
    for (struct span each; (each = take_descriptor(&list)).bytes;) {
        if (read_field(each, TYPE_BUSES, LENGTH)) {
            aperture->first_bus = (uint8_t)read_field(each, TYPE_BUSES, MINIMUM);
            aperture->last_bus = (uint8_t)read_field(each, TYPE_BUSES, MAXIMUM);
            return true;
        }
    }
    return false;
}

static enum error parse_resources(struct platform *platform, struct span list, uint16_t segment)
{
    struct pci_aperture aperture = {.segment = segment};

    if (!find_buses(list, &aperture))
        return OK;
    for (struct span each; (each = take_descriptor(&list)).bytes;) {
        uint64_t flags = span_le(each, SPACE_FLAGS, 1);

        aperture.prefetchable = bit_field(flags, 2, 1) == CACHING_PREFETCHABLE;
        aperture.bus_address = read_field(each, TYPE_MEMORY, MINIMUM);
        aperture.cpu = (struct phys_range){
            paddr(aperture.bus_address + read_field(each, TYPE_MEMORY, TRANSLATION)),
            read_field(each, TYPE_MEMORY, LENGTH)};
        /* The first MiB is a PC's, for VGA and option ROMs. */
        if (aperture.cpu.base.value >= MIB && !(flags & MEMORY_BECOMES_IO))
            TRY(platform_add_aperture(platform, aperture));
    }
    return OK;
}

bool acpi_has_one_segment(const struct platform *platform)
{
    for (size_t i = 1; i < platform->ecam_count; i++) {
        if (platform->ecam[i].segment != platform->ecam[0].segment)
            return false;
    }
    return platform->ecam_count > 0;
}

enum error acpi_parse_apertures(struct platform *platform, struct span dsdt)
{
    const size_t pattern_bytes = strlen(CONSTANT_CRS);

    for (size_t at = 0; at < dsdt.bytes; at++) {
        if (dsdt.data[at] != CONSTANT_CRS[0] ||
            !span_starts_with(span_from(dsdt, at), CONSTANT_CRS, pattern_bytes))
            continue;

        struct span list = buffer_contents(span_from(dsdt, at + pattern_bytes));
        TRY(parse_resources(platform, list, platform->ecam[0].segment));
        at += list.bytes;
    }
    return OK;
}
