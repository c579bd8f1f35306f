#include "tests/host/fuzz.h"
#include "tests/host/http_rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static bool started;

    if (!started)
        site_start();
    started = true;
    site_try((const char *)data, bytes);
    return 0;
}
