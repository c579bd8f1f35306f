#include "tests/harness/results.h"

#include <inttypes.h>
#include <string.h>

#include "drivers/console/log.h"

/* The last eighth of the store is for what the verdict shows, such as the causes of failures. */
#define COMMON_EIGHTHS 7
#define TEXT_BYTES_PER_TEST 128

const char *const bar_question_names[] = {"data-intact", "type-in-effect", "writes-whole"};
const char *const bar_answer_names[] = {"unknown", "yes", "no", "trapped"};

/* A writer reserves a slot and its text, fills both, and sets the slot's kind last. */
static struct {
    struct record *slots;
    size_t slot_count;
    _Atomic size_t slots_used;
    char *text;
    size_t text_bytes;
    _Atomic size_t text_used;
} store;

void results_init(void *buffer, size_t bytes)
{
    store.slots = memset(buffer, 0, bytes / 2);
    store.slot_count = bytes / 2 / sizeof(struct record);
    store.text = (char *)buffer + bytes / 2;
    store.text_bytes = bytes / 2;
    store.slots_used = 0;
    store.text_used = 0;
}

static size_t common_room(size_t capacity, size_t used)
{
    return capacity / 8 * COMMON_EIGHTHS - min_u64(used, capacity / 8 * COMMON_EIGHTHS);
}

size_t results_room(void)
{
    return min_u64(common_room(store.slot_count, store.slots_used),
                   common_room(store.text_bytes, store.text_used) / TEXT_BYTES_PER_TEST);
}

void results_begin(struct results *results, uint64_t planned)
{
    *results = (struct results){.planned = planned, .first = store.slots_used};
}

static bool reserve(_Atomic size_t *used, size_t amount, size_t limit, size_t *start)
{
    *start = *used;
    do {
        if (*start + amount > limit)
            return false;
    } while (!atomic_compare_exchange_weak(used, start, *start + amount));
    return true;
}

struct results *results_alloc(void)
{
    size_t alignment = _Alignof(struct results), offset;

    if (!reserve(&store.text_used, sizeof(struct results) + alignment,
                 store.text_bytes / 8 * COMMON_EIGHTHS, &offset))
        return NULL;
    return memset((void *)align_up((uintptr_t)store.text + offset, alignment), 0,
                  sizeof(struct results));
}

/* Stored text is printable ASCII, as in the log, so that no view needs to decode it. */
static const char *copy_text(char *to, const char *from, size_t length)
{
    for (size_t i = 0; i < length; i++)
        to[i] = from[i] < ' ' || from[i] > '~' ? '?' : from[i];
    to[length] = '\0';
    return to;
}

static bool keep(const struct record *record)
{
    bool is_vital = record->outcome == OUTCOME_FAIL || record->kind == RECORD_UNCHECKED ||
                    record->kind == RECORD_BAR_ANSWER || record->kind == RECORD_USAGE_ERROR;
    size_t eighths = is_vital ? 8 : COMMON_EIGHTHS;
    size_t name = strnlen(record->name, LOG_LINE_BYTES - 1);
    size_t text = strnlen(record->text, LOG_LINE_BYTES - 1);
    size_t offset, index;

    if (store.slots_used >= store.slot_count / 8 * eighths ||
        !reserve(&store.text_used, name + text + 2, store.text_bytes / 8 * eighths, &offset) ||
        !reserve(&store.slots_used, 1, store.slot_count / 8 * eighths, &index))
        return false;

    struct record *slot = &store.slots[index];

    slot->outcome = record->outcome;
    slot->number = record->number;
    slot->value = record->value;
    slot->name = copy_text(store.text + offset, record->name, name);
    slot->text = copy_text(store.text + offset + name + 1, record->text, text);
    /* Orders the slot's contents before its kind; pairs with the load in results_next(). */
    __atomic_store_n(&slot->kind, record->kind, __ATOMIC_RELEASE);
    return true;
}

void results_add(struct results *results, struct record *record)
{
    record->number = results->reported + 1;
    if (record->kind == RECORD_TEST) {
        results->reported++;
        results->counts[record->outcome]++;
    }
    if (record->kind == RECORD_USAGE_ERROR)
        results->verdict = VERDICT_USAGE;
    if (!keep(record))
        results->omitted++;
    results->end = store.slots_used;
}

void results_end(struct results *results)
{
    bool passed = !results->counts[OUTCOME_FAIL] && results->reported == results->planned;

    /* Again, as two CPUs may have stored their counts in either order. */
    results->end = store.slots_used;
    if (results->verdict == VERDICT_RUNNING)
        results->verdict = passed ? VERDICT_PASS : VERDICT_FAIL;
}

const struct record *results_next(const struct results *results, enum record_kind kind,
                                  size_t *cursor)
{
    while (results->first + *cursor < results->end) {
        const struct record *slot = &store.slots[results->first + (*cursor)++];

        if (__atomic_load_n(&slot->kind, __ATOMIC_ACQUIRE) == kind)
            return slot;
    }
    return NULL;
}

struct message results_tally(const struct results *results)
{
    struct message text = {0};

    message_add(&text, "pass=%" PRIu64 " fail=%" PRIu64 " skip=%" PRIu64,
                results->counts[OUTCOME_PASS], results->counts[OUTCOME_FAIL],
                results->counts[OUTCOME_SKIP]);
    if (results->has_known)
        message_add(&text, " known=%" PRIu64, results->counts[OUTCOME_KNOWN]);
    return text;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {[VERDICT_RUNNING] = "running",
                                        [VERDICT_PASS] = "pass",
                                        [VERDICT_FAIL] = "fail",
                                        [VERDICT_USAGE] = "usage"};

    return names[verdict];
}
