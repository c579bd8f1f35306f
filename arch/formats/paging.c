#include "arch/paging.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/formats/formats.h"

#define FORMAT_POINTER(format) &(format),

const struct paging_format *const paging_formats[] = {PAGING_FORMATS(FORMAT_POINTER)};
const size_t paging_format_count = COUNT_OF(paging_formats);

const struct paging_format *paging_format_named(const char *name)
{
    for (size_t i = 0; i < paging_format_count; i++) {
        if (strcmp(paging_formats[i]->name, name) == 0)
            return paging_formats[i];
    }
    return NULL;
}

uint64_t paging_page_sizes(const struct paging_format *format)
{
    uint64_t sizes = 0;

    for (unsigned level = 0; level <= format->top_leaf_level; level++) {
        sizes |= BIT(paging_shift(format, level));
        sizes |= BIT(paging_shift(format, level) + format->run_shift[level]);
    }
    return sizes;
}

struct short_text page_attrs_text(page_attrs attrs)
{
    static const char *const types[] = {
        [PAGE_RAM] = "write-back",
        [PAGE_WC] = "write-combining",
        [PAGE_DEVICE] = "device",
        [PAGE_STRICT] = "strict-device",
    };
    struct short_text result;

    snprintf(result.text, sizeof(result.text), "r%c%c%s %s", attrs & PAGE_WRITE ? 'w' : '-',
             attrs & (PAGE_EXEC | PAGE_USER_EXEC) ? 'x' : '-', attrs & PAGE_USER ? " user" : "",
             types[page_type_of(attrs)]);
    return result;
}

struct short_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    struct short_text result;
    size_t unit = 0;

    for (; bytes && is_aligned(bytes, KIB) && unit + 1 < COUNT_OF(units); unit++)
        bytes /= KIB;
    snprintf(result.text, sizeof(result.text), "%" PRIu64 " %s", bytes, units[unit]);
    return result;
}
