#include "drivers/console/ram_log.h"

#include <stdatomic.h>
#include <string.h>

/* "PlumbLg1": the digit is the format's version. */
#define MAGIC UINT64_C(0x31674c626d756c50)
#define CRC32_POLYNOMIAL 0xedb88320U
/* Of a log that outgrows the area, this much of its start and at least this much of its end. */
#define KEPT_BYTES (RAM_LOG_BYTES / 8)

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

static void seal(struct ram_log *log, uint32_t crc, size_t bytes)
{
    log->area->seal = (uint64_t)crc << 32 | bytes;
    log->flush(vaddr_of(log->area), offsetof(struct ram_log_area, text));
}

static void extend(struct ram_log *log, const char *text, size_t bytes)
{
    uint64_t old_seal = log->area->seal;
    uint32_t used = (uint32_t)old_seal;
    char *end = log->area->text + used;

    memmove(end, text, bytes);
    /* The text reaches RAM before the seal that vouches for it. */
    log->flush(vaddr_of(end), bytes);
    seal(log, extend_crc(old_seal >> 32, end, bytes), used + bytes);
}

static size_t next_line(const char *text, size_t offset, size_t end)
{
    const char *newline = memchr(text + offset, '\n', end - offset);

    return newline ? (size_t)(newline + 1 - text) : end;
}

/* The start describes the machine and the end tells of the crash, so it is the middle that goes. */
static void drop_middle(struct ram_log *log)
{
    const char *text = log->area->text;
    size_t used = (uint32_t)log->area->seal;
    size_t head = next_line(text, KEPT_BYTES, used);
    size_t tail = next_line(text, used - KEPT_BYTES, used);
    char gap[LOG_GAP_BYTES];

    log->dropped_bytes += tail - head - log->gap_bytes;
    log->gap_bytes = log_format_gap(gap, log->dropped_bytes);
    /* The seal lets go of the text before that changes. */
    seal(log, extend_crc(0, text, head), head);
    extend(log, gap, log->gap_bytes);
    extend(log, text + tail, used - tail);
}

static enum error write_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    struct ram_log *log = (struct ram_log *)sink;

    for (size_t part; bytes; text += part, bytes -= part) {
        part = min_u64(bytes, KEPT_BYTES);
        if (part > sizeof(log->area->text) - (uint32_t)log->area->seal)
            drop_middle(log);
        extend(log, text, part);
    }
    return OK;
}

void ram_log_start(struct ram_log *log, struct ram_log_area *area,
                   void (*flush)(vaddr_t start, uint64_t bytes))
{
    *log = (struct ram_log){
        .sink = {.name = "the copy in RAM", .write = write_lines}, .area = area, .flush = flush};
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
