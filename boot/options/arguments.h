/* The image's command line, as UTF-8 words without the image's own name. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"

#define ARGUMENTS_MAX_CHARACTERS 65536
#define ARGUMENTS_MAX_WORDS 4096

struct arguments {
    char **words;
    size_t count;
};

/*
 * From the shell's parameters, else from LoadOptions. Binary data gives no words, and a note.
 * ERR_TOO_LARGE, with a note too, beyond the limits.
 */
enum error arguments_from_firmware(struct arguments *arguments);

/*
 * Splits LoadOptions: UCS-2 of any alignment and size, with or without a terminator. Double quotes
 * group words. A first word that cannot be an option is the image's name, and is dropped.
 * ERR_MALFORMED if the data is not text, and ERR_TOO_LARGE beyond the limits; there are no words
 * after any error.
 */
enum error arguments_split(struct arguments *arguments, const void *load_options, size_t bytes);

/* Splits a string in the same way, which changes it, and keeps every word. */
enum error arguments_from_text(struct arguments *arguments, char *text);

/* Takes over the word, which is NULL if its allocation failed. An error frees all the words. */
enum error arguments_add(struct arguments *arguments, char *word);

bool arguments_are_from_shell(void);

void arguments_free(struct arguments *arguments);
