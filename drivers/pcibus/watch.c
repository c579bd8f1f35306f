#include "drivers/pcibus/watch.h"

#include <stdlib.h>

#include "drivers/pcibus/config.h"

static bool *is_watched(const struct pci_watch *watch, const struct pci_function *function)
{
    return &watch->is_watched[function - watch->platform->functions];
}

/* A path goes in front of the earlier ones, so each function precedes the bridges above it. */
enum error pci_watch_add_path(struct pci_watch *watch, const struct pci_function *function)
{
    size_t capacity = watch->platform->function_count, fresh = 0;

    if (!watch->room)
        watch->room = calloc(capacity, sizeof(*watch->room));
    if (!watch->is_watched)
        watch->is_watched = calloc(capacity, sizeof(*watch->is_watched));
    if (!watch->room || !watch->is_watched)
        return ERR_NO_MEMORY;

    for (const struct pci_function *up = function; up && !*is_watched(watch, up); up = up->parent) {
        *is_watched(watch, up) = true;
        fresh++;
    }
    watch->count += fresh;
    watch->watched = &watch->room[capacity - watch->count];
    for (size_t i = 0; i < fresh; i++, function = function->parent) {
        watch->watched[i] = (struct pci_watched){
            .function = function,
            .layout = pci_error_layout(function),
            .seen = pci_errors_logged(function),
        };
    }
    return OK;
}

void pci_watch_free(struct pci_watch *watch)
{
    free(watch->room);
    free(watch->is_watched);
    *watch = (struct pci_watch){0};
}

static enum error read_errors(const struct platform *platform, const struct pci_watched *watched,
                              struct pci_errors *errors)
{
    *errors = watched->seen;
    for (unsigned i = 0; i < PCI_ERROR_REGISTERS; i++) {
        size_t offset = watched->layout.offsets[i];
        uint32_t dword;
        enum error error =
            offset ? pci_config_read32(platform, watched->function, offset, &dword) : ERR_NOT_FOUND;

        if (error == ERR_NOT_FOUND)
            continue;
        TRY(error);
        /* Each of these dwords has reserved bits, which a function that answers leaves at 0. */
        if (dword == UINT32_MAX)
            return ERR_DEVICE;
        errors->bits[i] = pci_error_bits(i, dword);
    }
    return OK;
}

/* A mask that cannot be read hides nothing. */
static uint32_t read_mask(const struct platform *platform, const struct pci_watched *watched)
{
    size_t status = watched->layout.offsets[PCI_ERRORS_UNCORRECTABLE];
    uint32_t mask;

    if (!status ||
        pci_config_read32(platform, watched->function, status + PCI_AER_MASK_DISTANCE, &mask) != OK)
        return 0;
    return mask == UINT32_MAX ? 0 : mask;
}

/* Appends what has changed, and returns whether anything has. */
static bool poll(const struct platform *platform, struct pci_watched *watched, struct message *news,
                 bool *is_benign)
{
    struct pci_errors now, fresh;
    enum error error = read_errors(platform, watched, &now);
    bool was_silent = watched->silent;

    watched->silent = error != OK;
    if (error != OK) {
        message_add(news, "stopped answering: %s",
                    error == ERR_DEVICE ? "it reads as all ones" : error_text(error));
        return !was_silent;
    }
    for (unsigned i = 0; i < PCI_ERROR_REGISTERS; i++)
        fresh.bits[i] = now.bits[i] & ~watched->seen.bits[i];
    watched->seen = now;
    message_add(news, "logged");
    pci_errors_summarise(&fresh, news);
    if (!pci_errors_any(&fresh))
        return false;
    *is_benign = pci_errors_are_benign(&fresh, read_mask(platform, watched));
    return true;
}

/* A read cannot pass posted writes, so asking the device first brings their errors in. */
void pci_watch_poll(struct pci_watch *watch, pci_watch_reporter *report)
{
    for (size_t i = 0; i < watch->count; i++) {
        struct pci_watched *watched = &watch->watched[i];
        struct message news = {0};
        bool is_benign = false;

        if (poll(watch->platform, watched, &news, &is_benign))
            report(watched->function, news.text, is_benign);
    }
}
