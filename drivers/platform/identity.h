/* What tells a machine from others of its model. Pure. */
#pragma once

#include "drivers/platform/span.h"

#define IDENTITY_SERIAL_BYTES 65
#define IDENTITY_UUID_BYTES 16

/* Each text is empty if firmware gives none, or only a placeholder that many machines share. */
struct identity {
    char serial[IDENTITY_SERIAL_BYTES];
    char uuid[sizeof("00112233-4455-6677-8899-aabbccddeeff")];
};

/* Takes the text up to its NUL, without outer spaces. A placeholder changes nothing. */
void identity_set_serial(struct identity *identity, struct span text);

/* `little_endian` applies to the first three fields. A placeholder changes nothing. */
void identity_set_uuid(struct identity *identity, struct span uuid, bool little_endian);
