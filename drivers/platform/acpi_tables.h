/* The table parsers that acpi.c calls. Each gets a whole table, cut to its stated length. */
#pragma once

#include "drivers/platform/builder.h"
#include "drivers/platform/span.h"

#define ACPI_HEADER_REVISION 8

/* The MADT, the SRAT and the PPTT are lists of records that start with a type and a length. */
#define ACPI_RECORD_LENGTH 1
#define ACPI_RECORD_HEADER_BYTES 2

/* Gives the record at *offset and steps past it. A bad length ends the list. */
static inline bool acpi_next_record(struct span table, size_t *offset, struct span *record)
{
    *record = span_part(table, *offset, span_le(table, *offset + ACPI_RECORD_LENGTH, 1));
    if (record->bytes < ACPI_RECORD_HEADER_BYTES)
        return false;
    *offset += record->bytes;
    return true;
}

static inline bool acpi_record_is(struct span record, uint8_t type, size_t min_bytes)
{
    return record.data[0] == type && record.bytes >= min_bytes;
}

enum error acpi_parse_madt(struct platform *platform, struct span table);
enum error acpi_parse_srat(struct platform *platform, struct span table);
enum error acpi_parse_pptt(struct platform *platform, struct span table);
enum error acpi_parse_iommus(struct platform *platform, struct span table); /* DMAR, IORT, IVRS */
enum error acpi_parse_spcr(struct platform *platform, struct span table);
enum error acpi_parse_dbg2(struct platform *platform, struct span table);
enum error acpi_parse_gtdt(struct platform *platform, struct span table);
enum error acpi_parse_watchdog(struct platform *platform, struct span table); /* WDAT, WDDT, WDRT */

/* The DSDT needs an MCFG of one segment, since only running AML tells a host bridge's. */
bool acpi_has_one_segment(const struct platform *platform);
enum error acpi_parse_apertures(struct platform *platform, struct span dsdt);
