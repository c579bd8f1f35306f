/*
 * Scanning of what the operator typed. Each function moves the cursor past what it read, and on
 * failure leaves the cursor and the value alone: ERR_MALFORMED if there is no number, ERR_RANGE
 * if it does not fit.
 */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"

/* Decimal, or hexadecimal after 0x. A leading zero does not mean octal. */
enum error scan_number(const char **cursor, uint64_t *value);

/* A number that may end in K, M or G, in either case: powers of 1024. */
enum error scan_size(const char **cursor, uint64_t *bytes);

/* Hexadecimal with no prefix, as in lspci, up to `limit`. */
enum error scan_hex(const char **cursor, uint64_t limit, uint64_t *value);

/* Whether the literal comes next. */
bool scan_literal(const char **cursor, const char *literal);
