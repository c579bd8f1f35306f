/*
 * One document on standard output, as JSON or as text with a line for each list item. Keys and
 * strings are the program's own, so they need no escaping. Inside a list the key is NULL.
 */
#pragma once

#include "arch/lib/base.h"

#define OUTPUT_MAX_DEPTH 8

struct output {
    bool json;
    unsigned depth;
    struct output_level {
        bool is_list;
        bool has_members;
    } levels[OUTPUT_MAX_DEPTH];
};

void output_begin(struct output *output, bool json);
void output_end(struct output *output);

void output_open_object(struct output *output, const char *key);
void output_open_list(struct output *output, const char *key);
void output_close(struct output *output);

void output_decimal(struct output *output, const char *key, uint64_t value);
void output_hex(struct output *output, const char *key, uint64_t value); /* decimal in JSON */
void output_thousandths(struct output *output, const char *key, unsigned value);
void output_bool(struct output *output, const char *key, bool value);
void output_string(struct output *output, const char *key, const char *value);
void output_null(struct output *output, const char *key);
