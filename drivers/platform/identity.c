#include "drivers/platform/identity.h"

#include <ctype.h>
#include <stdio.h>

#include "arch/lib/glob.h"

/* The sample in AMI's firmware, as it lies in the table. */
#define SAMPLE_UUID "\x00\x02\x00\x03\x00\x04\x00\x05\x00\x06\x00\x07\x00\x08\x00\x09"

static bool is_placeholder(const char *serial)
{
    static const char *const patterns[] = {
        "*o.e.m*", "oem",      "to be *",   "default*",   "*serial*",    "not *",
        "none",    "n/a",      "na",        "unknown",    "invalid",     "empty",
        "1234567", "12345678", "123456789", "1234567890", "0123456789*",
    };
    char lower[IDENTITY_SERIAL_BYTES] = {0};

    for (size_t i = 0; serial[i]; i++)
        lower[i] = (char)tolower((uint8_t)serial[i]);
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (glob_matches(patterns[i], lower))
            return true;
    }
    /* Filler, such as 00000000, xxxx-xxxx or erased flash. */
    return !lower[strspn(lower, "0-. ")] || !lower[strspn(lower, "xf-. \xff")];
}

void identity_set_serial(struct identity *identity, struct span text)
{
    char serial[IDENTITY_SERIAL_BYTES] = {0};
    size_t length = 0;

    while (span_le(text, 0, 1) == ' ')
        text = span_from(text, 1);
    for (; length + 1 < sizeof(serial) && span_le(text, length, 1); length++)
        serial[length] = (char)span_le(text, length, 1);
    while (length > 0 && serial[length - 1] == ' ')
        serial[--length] = '\0';
    if (!is_placeholder(serial))
        memcpy(identity->serial, serial, sizeof(serial));
}

void identity_set_uuid(struct identity *identity, struct span uuid, bool little_endian)
{
    uint64_t (*field)(struct span, size_t, size_t) = little_endian ? span_le : span_be;

    /* One byte throughout covers "not present" (zeros) and "not set" (ones). */
    if (uuid.bytes != IDENTITY_UUID_BYTES ||
        memcmp(uuid.data, uuid.data + 1, uuid.bytes - 1) == 0 ||
        span_starts_with(uuid, SAMPLE_UUID, IDENTITY_UUID_BYTES))
        return;
    snprintf(identity->uuid, sizeof(identity->uuid), "%08x-%04x-%04x-%04x-%04x%08x",
             (unsigned)field(uuid, 0, 4), (uint16_t)field(uuid, 4, 2), (uint16_t)field(uuid, 6, 2),
             (uint16_t)span_be(uuid, 8, 2), (uint16_t)span_be(uuid, 10, 2),
             (unsigned)span_be(uuid, 12, 4));
}
