#include "drivers/console/ram_log.h"

#include <stdatomic.h>
#include <string.h>

/* "PlumbLg1": the digit is the format's version. */
#define MAGIC UINT64_C(0x31674c626d756c50)
#define CRC32_POLYNOMIAL 0xedb88320U

static uint32_t extend_crc(uint32_t crc, const char *text, size_t bytes)
{
    crc = ~crc;
    for (size_t i = 0; i < bytes; i++) {
        crc ^= (uint8_t)text[i];
        for (unsigned bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
    }
    return ~crc;
}

static enum error write_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    struct ram_log *log = (struct ram_log *)sink;
    struct ram_log_area *area = log->area;
    uint64_t seal = area->seal;
    uint32_t used = (uint32_t)seal;

    if (bytes > sizeof(area->text) - used)
        return ERR_TOO_LARGE;
    memcpy(area->text + used, text, bytes);
    /* The text reaches RAM before the seal that vouches for it. */
    log->flush(vaddr_of(area->text + used), bytes);
    area->seal = (uint64_t)extend_crc(seal >> 32, text, bytes) << 32 | (used + bytes);
    log->flush(vaddr_of(area), offsetof(struct ram_log_area, text));
    return OK;
}

void ram_log_start(struct ram_log *log, struct ram_log_area *area,
                   void (*flush)(vaddr_t start, uint64_t bytes))
{
    *log = (struct ram_log){{.name = "the copy in RAM", .write = write_lines}, area, flush};
    area->seal = 0;
    area->magic = MAGIC;
}

bool ram_log_is_marked(const struct ram_log_area *area)
{
    return area->magic == MAGIC;
}

enum error ram_log_check(const struct ram_log_area *area, size_t *bytes)
{
    uint64_t seal = area->seal;

    *bytes = (uint32_t)seal;
    if (*bytes > sizeof(area->text) || extend_crc(0, area->text, *bytes) != seal >> 32)
        return ERR_MALFORMED;
    return OK;
}
