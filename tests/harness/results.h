/*
 * What a run found, as data. KTAP, the screen and JSON are views of it.
 *
 * All runs keep their records in one store of a fixed size. When it is full, records are only
 * counted, so the counts and the verdict are right for a run of any length.
 */
#pragma once

#include <stdatomic.h>

#include "arch/lib/message.h"

enum outcome {
    OUTCOME_PASS,
    OUTCOME_FAIL,
    OUTCOME_SKIP,
    OUTCOME_KNOWN, /* a failure that --known excuses */
    OUTCOME_COUNT,
};

enum verdict {
    VERDICT_RUNNING,
    VERDICT_PASS,
    VERDICT_FAIL,
    VERDICT_USAGE,
};

enum record_kind {
    RECORD_TEST = 1,
    RECORD_METRIC,
    RECORD_WARNING,
    RECORD_ANSWER, /* to a question about the machine, such as whether writes combine */
    RECORD_BAR_ANSWER,
    RECORD_UNCHECKED,
    RECORD_USAGE_ERROR,
};

/*
 *              name            text                        value
 *   test       the test's      a skip's or failure's cause duration in ns
 *   metric     its ID          its unit                    thousandths of that
 *   warning    SUBJECT KIND    what is wrong
 *   answer     QUESTION=ANSWER the evidence                1 for a yes that is no BAR's
 *   BAR answer the grant       the evidence                see BAR_VALUE()
 *   unchecked  what was not    why not                     1 if a BAR's answer says so too
 *   usage      empty           what is wrong
 */
struct record {
    enum record_kind kind;
    enum outcome outcome; /* of a test */
    uint64_t number;      /* of the test that it belongs to, from 1 */
    const char *name;
    const char *text;
    uint64_t value;
};

/* What the verdict says of each granted BAR. */
enum bar_question {
    BAR_DATA_INTACT,
    BAR_TYPE_IN_EFFECT,
    BAR_WRITES_WHOLE,
    BAR_QUESTION_COUNT,
};

enum bar_answer {
    BAR_UNKNOWN,
    BAR_YES,
    BAR_NO,
    BAR_TRAPPED,
    BAR_ANSWER_COUNT,
};

#define BAR_VALUE(question, answer) ((uint64_t)(question)*BAR_ANSWER_COUNT + (answer))
#define BAR_QUESTION_OF(record) ((record)->value / BAR_ANSWER_COUNT)
#define BAR_ANSWER_OF(record) ((record)->value % BAR_ANSWER_COUNT)

/* As the log and JSON spell them, such as "data-intact" and "yes". */
extern const char *const bar_question_names[BAR_QUESTION_COUNT];
extern const char *const bar_answer_names[BAR_ANSWER_COUNT];

/* A copy stays as the results were at that moment. */
struct results {
    enum verdict verdict;
    bool dry_run;
    bool has_known; /* --known was given, so the end line has that count */
    uint64_t planned;
    uint64_t reported;
    uint64_t counts[OUTCOME_COUNT];
    _Atomic uint64_t omitted; /* records that the store had no room for */
    size_t first;             /* its part of the store */
    _Atomic size_t end;
};

/* Empties the store, which lives in the buffer from then on. */
void results_init(void *buffer, size_t bytes);

/* How many more tests the store is sure to have room for. */
size_t results_room(void);

/* Room in the store for one more run, which is never given back. NULL if it is full. */
struct results *results_alloc(void);

/* One run at a time: the results of the one before must have ended. */
void results_begin(struct results *results, uint64_t planned);

/*
 * Numbers the record, counts it, and stores a copy of it and of its strings. It takes no lock, and
 * may be called on any CPU. Tests are for the boot CPU alone.
 */
void results_add(struct results *results, struct record *record);

/* Decides the verdict. */
void results_end(struct results *results);

/* Returns the run's next record of that kind, or NULL after the last. *cursor starts at 0. */
const struct record *results_next(const struct results *results, enum record_kind kind,
                                  size_t *cursor);

/* As in "pass=57 fail=0 skip=14". */
struct message results_tally(const struct results *results);

/* "running", "pass", "fail" or "usage". */
const char *verdict_name(enum verdict verdict);
