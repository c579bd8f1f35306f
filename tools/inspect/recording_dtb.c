#include "drivers/platform/dt.h"
#include "tools/inspect/input.h"
#include "tools/inspect/recording.h"

static enum error parse_blob(struct platform *platform, struct input *input)
{
    size_t stated = input->bytes >= DT_HEADER_BYTES ? dt_total_bytes(input->data) : 0;

    if (stated == 0)
        return input_fail(input, ERR_MALFORMED,
                          "expected a binary device tree, as dtc -O dtb makes");
    if (stated > input->bytes)
        return input_fail(input, ERR_MALFORMED, "holds %zu of the %zu bytes that its header states",
                          input->bytes, stated);

    enum error error = dt_parse(platform, input->data, input->bytes);
    return error == OK ? OK : input_fail(input, error, "cannot parse the device tree");
}

enum error recording_read_dtb(struct platform *platform, const char *path)
{
    return input_parse(platform, path, parse_blob);
}
