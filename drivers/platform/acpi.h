/* Fills the snapshot from ACPI's static tables. No AML is read. */
#pragma once

#include "drivers/platform/platform.h"

#define ACPI_HEADER_BYTES 36
#define ACPI_MAX_TABLE_BYTES (4 * MIB)
#define ACPI_MAX_TABLES 4096

struct acpi_reader {
    /* Physical bytes that stay valid until the parse ends, or NULL if they may not be read. */
    const void *(*read)(void *context, paddr_t address, size_t bytes);
    void *context;
};

/*
 * Parses the tables that the XSDT lists, or failing that the RSDT. A damaged table gets a note and
 * the walk goes on, so an error means no usable root, or no memory. The snapshot starts zeroed and
 * needs platform_free() either way.
 */
enum error acpi_parse_root(struct platform *platform, paddr_t rsdp,
                           const struct acpi_reader *reader);

/* Whether acpi_parse_table() has a use for tables with this 4-byte signature. */
bool acpi_table_is_wanted(const void *signature);

/*
 * Parses one table, which may be followed by padding. Tables may come in any order. Of two with the
 * same signature, the first with usable contents wins. ERR_MALFORMED if it is cut short.
 */
enum error acpi_parse_table(struct platform *platform, const void *table, size_t bytes);
