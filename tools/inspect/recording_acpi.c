#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "drivers/console/log.h"
#include "drivers/platform/acpi.h"
#include "tools/inspect/input.h"
#include "tools/inspect/recording.h"

#define SIGNATURE_BYTES 4

/* As in the image, a damaged table costs a note and not the whole machine. */
static void parse_table(struct platform *platform, const void *table, size_t bytes)
{
    if (bytes < SIGNATURE_BYTES || !acpi_table_is_wanted(table))
        return;

    enum error error = acpi_parse_table(platform, table, bytes);
    if (error != OK)
        log_note("ACPI: %.4s: %s", (const char *)table, error_text(error));
}

static enum error read_entry(struct platform *platform, const char *folder, const char *name,
                             input_parser *read)
{
    char path[PATH_MAX + NAME_MAX + 2];
    struct stat status;

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    if (stat(path, &status) == 0 ? !S_ISREG(status.st_mode) : errno == ENOENT)
        return OK;
    return input_parse(platform, path, read);
}

/* In the order of their names, which puts APIC.dat before APIC2.dat. */
static enum error read_folder(struct platform *platform, const char *path, input_parser *read)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    enum error error = OK;

    if (count < 0)
        return input_fail(&(struct input){.path = path}, ERR_DENIED, "cannot list it (%s)",
                          strerror(errno));
    for (int i = 0; i < count; i++) {
        if (error == OK)
            error = read_entry(platform, path, entries[i]->d_name, read);
        free(entries[i]);
    }
    free(entries);
    return error;
}

/* Each table starts at offset 0. One with a missing row reads as cut short there. */
static enum error read_acpidump(struct platform *platform, struct input *input)
{
    uint8_t *table = malloc(input->bytes + 1);
    size_t bytes = 0;
    struct hex_row row;
    const char *line;
    enum error error = OK;

    if (!table)
        return input_fail(input, ERR_NO_MEMORY, "cannot hold the tables");
    while ((line = input_next_line(input))) {
        if (!hex_row_parse(line, &row))
            continue;
        error = input_claim_line(input);
        if (error != OK)
            break;
        if (row.offset == 0) {
            parse_table(platform, table, bytes);
            bytes = 0;
        }
        if (row.offset == bytes) {
            memcpy(table + bytes, row.data, row.bytes);
            bytes += row.bytes;
        }
    }
    parse_table(platform, table, bytes);
    free(table);
    return error;
}

/* The top byte of a binary table's length is 0, which text never holds after a signature. */
static bool is_binary_table(const struct input *input)
{
    return input->bytes > 7 && acpi_table_is_wanted(input->data) && input->data[7] == '\0';
}

static enum error read_binary(struct platform *platform, struct input *input)
{
    if (is_binary_table(input))
        parse_table(platform, input->data, input->bytes);
    return OK;
}

/* Reads a folder's text files only until one has tables: the others may be other machines'. */
static enum error read_first_text(struct platform *platform, struct input *input)
{
    return platform->described_by || is_binary_table(input) ? OK : read_acpidump(platform, input);
}

static enum error read_either(struct platform *platform, struct input *input)
{
    return is_binary_table(input) ? read_binary(platform, input) : read_acpidump(platform, input);
}

enum error recording_read_acpi(struct platform *platform, const char *path)
{
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);

    TRY(is_folder ? read_folder(platform, path, read_binary)
                  : input_parse(platform, path, read_either));
    if (is_folder && !platform->described_by)
        TRY(read_folder(platform, path, read_first_text));
    if (!platform->described_by)
        return input_fail(&(struct input){.path = path}, ERR_NOT_FOUND,
                          "expected a whole APIC, DBG2, FACP, GTDT, MCFG or SPCR table");
    return OK;
}
