/* The table parsers that acpi.c calls. Each gets a whole table, cut to its stated length. */
#pragma once

#include "drivers/platform/builder.h"
#include "drivers/platform/span.h"

enum error acpi_parse_madt(struct platform *platform, struct span table);
enum error acpi_parse_iommus(struct platform *platform, struct span table); /* DMAR, IORT, IVRS */
enum error acpi_parse_spcr(struct platform *platform, struct span table);
enum error acpi_parse_dbg2(struct platform *platform, struct span table);
enum error acpi_parse_gtdt(struct platform *platform, struct span table);
enum error acpi_parse_watchdog(struct platform *platform, struct span table); /* WDAT, WDDT, WDRT */

/* The DSDT needs an MCFG of one segment, since only running AML tells a host bridge's. */
bool acpi_has_one_segment(const struct platform *platform);
enum error acpi_parse_apertures(struct platform *platform, struct span dsdt);
