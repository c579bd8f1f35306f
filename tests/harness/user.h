/* Running one of a test's functions at ring 3 or EL0. */
#pragma once

#include "arch/user.h"
#include "mm/space.h"

/* One CPU at a time may use it. It lasts until the test ends. */
struct test_user {
    struct unwind_user unwind;
    /* One smallest page that both sides can write, at the address that each must use. */
    void *shared;
    void *shared_for_user;
};

/*
 * Maps the image's text and a guarded stack for unprivileged use, or skips the test where the CPU
 * has no such mode. The text lies in pages of the given size, or for 0 of any.
 */
struct test_user *test_user_create(uint64_t text_page_bytes);

/* A fault there is reported, and ends the test. */
uint64_t test_user_call(const struct test_user *user, user_function *function, void *argument);

/* How many words the unwinder has tried to read from unprivileged stacks. */
uint64_t test_user_words_read(void);
