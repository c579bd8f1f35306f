#include "tests/harness/recorder.h"

#include "drivers/console/log.h"
#include "tests/harness/ktap.h"

static struct results *current;

void recorder_begin(struct results *results, uint64_t planned)
{
    current = results;
    results_begin(results, planned);
    ktap_print_plan(results);
}

void recorder_add(struct record record)
{
    results_add(current, &record);
    ktap_print_record(&record);
    if (record.kind != RECORD_TEST)
        return;
    ktap_add_duration(current, &record);
    /* Otherwise a crash in the next step would look like a hang in this test. */
    log_flush();
}

void recorder_end(void)
{
    results_end(current);
    ktap_print_end(current);
    log_flush();
}

const struct results *recorder_results(void)
{
    return current;
}

void recorder_refuse(struct results *results, const char *problem)
{
    current = results;
    results_begin(results, 0);
    recorder_add((struct record){RECORD_USAGE_ERROR, .name = "", .text = problem});
    recorder_end();
}
