#include "tools/inspect/mappings.h"

#include <stdlib.h>

static void *alloc_table(struct mm_backend *backend, size_t bytes)
{
    struct mappings *mappings = (struct mappings *)backend;

    if (mappings->table_bytes + bytes > MAPPINGS_MAX_TABLE_BYTES)
        return NULL;

    void *table = aligned_alloc(bytes, bytes);
    if (table)
        mappings->table_bytes += bytes;
    return table;
}

static void free_table(struct mm_backend *backend, void *table, size_t bytes)
{
    ((struct mappings *)backend)->table_bytes -= bytes;
    free(table);
}

enum error mappings_build(struct mappings *mappings, const struct mm_layout *layout,
                          const struct paging_format *format, struct phys_range *culprit)
{
    *mappings =
        (struct mappings){.backend = {.alloc_table = alloc_table, .free_table = free_table}};
    *culprit = (struct phys_range){0};
    TRY(mm_space_init(&mappings->space, format, &mappings->backend));

    enum error error = mm_layout_build(layout, &mappings->space, culprit);
    if (error != OK)
        TRY(mappings_free(mappings));
    return error;
}

static void report_mapping(const struct mm_mapping *mapping, void *context)
{
    struct output *output = context;

    output_open_object(output, NULL);
    output_hex(output, "base", mapping->start.value);
    output_hex(output, "bytes", mapping->bytes);
    output_hex(output, "page_bytes", mapping->page_bytes);
    output_string(output, "attributes", page_attrs_text(mapping->attrs).text);
    output_close(output);
}

enum error mappings_report(struct mappings *mappings, struct output *output)
{
    output_string(output, "paging", mappings->space.format->name);
    output_decimal(output, "table_bytes", mappings->table_bytes);
    output_open_list(output, "mappings");
    enum error error = mm_dump(&mappings->space, report_mapping, output);
    output_close(output);
    return error;
}

enum error mappings_free(struct mappings *mappings)
{
    return mm_space_destroy(&mappings->space);
}
