/* The root pointer, table headers and the fixed-layout tables. Sections are those of ACPI 6.5. */
#include "drivers/platform/acpi.h"

#include <inttypes.h>

#include "drivers/console/log.h"
#include "drivers/platform/acpi_tables.h"

/* 5.2.5.3 */
#define RSDP_REVISION 15
#define RSDP_RSDT 16
#define RSDP_V1_BYTES 20
#define RSDP_XSDT 24
#define RSDP_V2_BYTES 36

/* 5.2.6 */
#define SIGNATURE_BYTES 4
#define HEADER_LENGTH 4
#define HEADER_OEM 10

/* 5.2.9 */
#define FADT_FACS 36
#define FADT_DSDT 40
#define FADT_TIMER_PORT 76
#define FADT_TIMER_BYTES 91
#define FADT_FLAGS 112
#define FADT_HARDWARE_REDUCED BIT(20)
#define FADT_ARM_BOOT_FLAGS 129
#define FADT_WIDE_FACS 132
#define FADT_WIDE_DSDT 140
#define FADT_TIMER_SPACE 208
#define FADT_TIMER_ADDRESS 212
#define SPACE_IO 1
#define FIRST_FREE_PORT 0x100 /* a block that firmware never placed is listed at port 0 */
#define FADT_FIRST_ARM_REVISION 5
#define FADT_PSCI_COMPLIANT BIT(0)
#define FADT_PSCI_USE_HVC BIT(1)

/* PCI Firmware Specification 3.3, 4.1.2 */
#define MCFG_ENTRIES 44
#define MCFG_ENTRY_BYTES 16
#define MCFG_BASE 0
#define MCFG_SEGMENT 8
#define MCFG_FIRST_BUS 10
#define MCFG_LAST_BUS 11

/* The wide field wins if it is usable. A timer in memory space is left alone. */
static uint16_t timer_port(struct span fadt)
{
    uint64_t port = span_le(fadt, FADT_TIMER_ADDRESS, 8);

    if (!port || span_le(fadt, FADT_TIMER_SPACE, 1) != SPACE_IO)
        port = span_le(fadt, FADT_TIMER_BYTES, 1) == 4 ? span_le(fadt, FADT_TIMER_PORT, 4) : 0;
    if (span_le(fadt, FADT_FLAGS, 4) & FADT_HARDWARE_REDUCED || port < FIRST_FREE_PORT ||
        port > UINT16_MAX - 3)
        return 0;
    return (uint16_t)port;
}

static enum error parse_fadt(struct platform *platform, struct span table)
{
    uint64_t flags = span_le(table, FADT_ARM_BOOT_FLAGS, 2);

    if (platform->machine.psci == PSCI_ABSENT && (flags & FADT_PSCI_COMPLIANT) &&
        span_le(table, ACPI_HEADER_REVISION, 1) >= FADT_FIRST_ARM_REVISION)
        platform->machine.psci = flags & FADT_PSCI_USE_HVC ? PSCI_HVC : PSCI_SMC;
    if (!platform->machine.acpi_timer_port)
        platform->machine.acpi_timer_port = timer_port(table);
    return OK;
}

/* These chips' windows have another layout than ECAM's, or take no 16-bit write. */
static bool has_ecam_quirk(struct span oem)
{
    /* The start of the MCFG's OEM ID and table ID. Altra takes dword reads, so it is not here. */
    static const char *const quirks[] = {
        "AMAZONGRAVITON", "APM   XGENE", "CAVIUMTHUNDERX", "HISI  HIP05",
        "HISI  HIP06",    "HISI  HIP07", "NVIDIATEGRA194", "QCOM  QDF2432",
    };

    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        if (span_starts_with(oem, quirks[i], strlen(quirks[i])))
            return true;
    }
    return false;
}

static enum error parse_mcfg(struct platform *platform, struct span table)
{
    if (platform->ecam_count) {
        log_note("ACPI: ignored a second MCFG");
        return OK;
    }
    memcpy(platform->mcfg_oem, table.data + HEADER_OEM, sizeof(platform->mcfg_oem));
    platform->ecam_quirk = has_ecam_quirk(span_from(table, HEADER_OEM));
    platform->other_pci_hosts = (struct message){0};
    if (platform->ecam_quirk)
        message_add(&platform->other_pci_hosts, "those in the MCFG of %.14s", platform->mcfg_oem);
    for (size_t at = MCFG_ENTRIES; span_holds(table, at, MCFG_ENTRY_BYTES);
         at += MCFG_ENTRY_BYTES) {
        struct ecam_window window = {
            .base = paddr(span_le(table, at + MCFG_BASE, 8)),
            .segment = (uint16_t)span_le(table, at + MCFG_SEGMENT, 2),
            .first_bus = (uint8_t)span_le(table, at + MCFG_FIRST_BUS, 1),
            .last_bus = (uint8_t)span_le(table, at + MCFG_LAST_BUS, 1),
        };
        /* Zeros are padding. */
        if (window.base.value)
            TRY(platform_add_ecam(platform, window));
    }
    return OK;
}

static const struct table_parser {
    char signature[SIGNATURE_BYTES + 1];
    enum error (*parse)(struct platform *platform, struct span table);
} parsers[] = {
    {"APIC", acpi_parse_madt},     {"DBG2", acpi_parse_dbg2},     {"FACP", parse_fadt},
    {"GTDT", acpi_parse_gtdt},     {"MCFG", parse_mcfg},          {"SPCR", acpi_parse_spcr},
    {"DMAR", acpi_parse_iommus},   {"IORT", acpi_parse_iommus},   {"IVRS", acpi_parse_iommus},
    {"WDAT", acpi_parse_watchdog}, {"WDDT", acpi_parse_watchdog}, {"WDRT", acpi_parse_watchdog},
    {"SRAT", acpi_parse_srat},     {"PPTT", acpi_parse_pptt},
};

static const struct table_parser *find_parser(const void *signature)
{
    for (size_t i = 0; i < COUNT_OF(parsers); i++) {
        if (memcmp(signature, parsers[i].signature, SIGNATURE_BYTES) == 0)
            return &parsers[i];
    }
    return NULL;
}

bool acpi_table_is_wanted(const void *signature)
{
    return find_parser(signature) != NULL;
}

/* Shipping firmware gets checksums wrong on tables that are otherwise right. */
static void check_sum(const char *name, struct span table)
{
    uint8_t sum = 0;

    for (size_t i = 0; i < table.bytes; i++)
        sum += table.data[i];
    if (sum)
        log_note("ACPI: %s has a bad checksum; using it anyway", name);
}

static enum error stated_length(struct span header, size_t *bytes)
{
    *bytes = span_le(header, HEADER_LENGTH, 4);
    if (*bytes < ACPI_HEADER_BYTES)
        return ERR_MALFORMED;
    return *bytes > ACPI_MAX_TABLE_BYTES ? ERR_TOO_LARGE : OK;
}

enum error acpi_parse_table(struct platform *platform, const void *table, size_t bytes)
{
    if (bytes < ACPI_HEADER_BYTES)
        return ERR_MALFORMED;

    const struct table_parser *parser = find_parser(table);
    if (!parser)
        return OK;

    struct span whole = {table, bytes};
    TRY(stated_length((struct span){table, bytes}, &whole.bytes));
    if (whole.bytes > bytes)
        return ERR_MALFORMED;
    check_sum(parser->signature, whole);
    platform->described_by = "ACPI";
    return parser->parse(platform, whole);
}

static enum error read_bytes(const struct acpi_reader *reader, uint64_t address, size_t bytes,
                             struct span *span)
{
    if (address == 0 || address > UINT64_MAX - bytes)
        return ERR_RANGE;
    *span = (struct span){reader->read(reader->context, paddr(address), bytes), bytes};
    return span->data ? OK : ERR_UNMAPPED;
}

static enum error parse_listed_table(struct platform *platform, const struct acpi_reader *reader,
                                     uint64_t address, uint64_t *dsdt)
{
    struct span table;
    size_t bytes;

    TRY(read_bytes(reader, address, ACPI_HEADER_BYTES, &table));
    platform_add_table(platform, table.data, address);
    if (!acpi_table_is_wanted(table.data))
        return OK;
    TRY(stated_length(table, &bytes));
    TRY(read_bytes(reader, address, bytes, &table));
    if (!*dsdt && span_starts_with(table, "FACP", SIGNATURE_BYTES)) {
        uint64_t wide = span_le(table, FADT_WIDE_DSDT, 8);
        uint64_t wide_facs = span_le(table, FADT_WIDE_FACS, 8);

        *dsdt = wide ? wide : span_le(table, FADT_DSDT, 4);
        platform_add_table(platform, "DSDT", *dsdt);
        /* Hardware-reduced ACPI has no use for a FACS. */
        if (!(span_le(table, FADT_FLAGS, 4) & FADT_HARDWARE_REDUCED))
            platform_add_table(platform, "FACS",
                               wide_facs ? wide_facs : span_le(table, FADT_FACS, 4));
    }
    return acpi_parse_table(platform, table.data, table.bytes);
}

static enum error parse_dsdt(struct platform *platform, const struct acpi_reader *reader,
                             uint64_t address)
{
    struct span table;
    size_t bytes;

    TRY(read_bytes(reader, address, ACPI_HEADER_BYTES, &table));
    TRY(stated_length(table, &bytes));
    TRY(read_bytes(reader, address, bytes, &table));
    return acpi_parse_apertures(platform, table);
}

/* One bad table costs only a note. */
static enum error tolerate(uint64_t table, enum error error)
{
    if (error == ERR_NO_MEMORY)
        return error;
    if (error != OK)
        log_note("ACPI: table at 0x%" PRIx64 ": %s", table, error_text(error));
    return OK;
}

/* The XSDT and the RSDT differ only in the width of their pointers: 5.2.7 and 5.2.8. */
static enum error parse_directory(struct platform *platform, const struct acpi_reader *reader,
                                  uint64_t address, const char *signature, size_t pointer_bytes)
{
    struct span directory;
    size_t bytes;

    TRY(read_bytes(reader, address, ACPI_HEADER_BYTES, &directory));
    if (!span_starts_with(directory, signature, SIGNATURE_BYTES))
        return ERR_MALFORMED;
    TRY(stated_length(directory, &bytes));

    size_t count = (bytes - ACPI_HEADER_BYTES) / pointer_bytes;
    if (count == 0)
        return ERR_NOT_FOUND;
    if (count > ACPI_MAX_TABLES)
        return ERR_TOO_LARGE;
    TRY(read_bytes(reader, address, bytes, &directory));
    check_sum(signature, directory);

    uint64_t dsdt = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t table = span_le(directory, ACPI_HEADER_BYTES + i * pointer_bytes, pointer_bytes);

        if (table)
            TRY(tolerate(table, parse_listed_table(platform, reader, table, &dsdt)));
    }
    if (dsdt && acpi_has_one_segment(platform))
        TRY(tolerate(dsdt, parse_dsdt(platform, reader, dsdt)));
    platform->described_by = "ACPI";
    return OK;
}

enum error acpi_parse_root(struct platform *platform, paddr_t rsdp,
                           const struct acpi_reader *reader)
{
    static const char signature[] = "RSD PTR ";
    struct span root;

    TRY(read_bytes(reader, rsdp.value, RSDP_V1_BYTES, &root));
    if (!span_starts_with(root, signature, strlen(signature)))
        return ERR_MALFORMED;
    check_sum("RSDP", root);
    if (span_le(root, RSDP_REVISION, 1) >= 2) {
        TRY(read_bytes(reader, rsdp.value, RSDP_V2_BYTES, &root));
        check_sum("the extended RSDP", root);
    }

    uint64_t rsdt = span_le(root, RSDP_RSDT, 4);
    uint64_t xsdt = span_le(root, RSDP_XSDT, 8);
    if (xsdt) {
        enum error error = parse_directory(platform, reader, xsdt, "XSDT", 8);
        if (error == OK || error == ERR_NO_MEMORY || !rsdt)
            return error;
        log_note("ACPI: XSDT: %s; trying the RSDT", error_text(error));
    }
    return parse_directory(platform, reader, rsdt, "RSDT", 4);
}
