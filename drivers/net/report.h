/*
 * --report: sends the log to each URL, from the network's polls. A receiver that is dead or slow
 * costs a note and a bounded wait, never the run.
 */
#pragma once

#include <stddef.h>

/* Call once the network is open. It gives the receivers a moment to answer. */
void report_open(void);

/*
 * Polls, until new lines are on the wire. A receiver that has fallen behind is waited for only when
 * the log is about to drop lines that it lacks. Gives how many of the latest bytes must be kept.
 */
size_t report_flush(void);

/* Call after each end line. Delivers the whole log so far, or notes why it could not. */
void report_deliver(void);

/* Call before the network closes. */
void report_close(void);
