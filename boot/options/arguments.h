/* The image's command line, as UTF-8 words without the image's own name. */
#pragma once

#include "boot/options/load_options.h"

#define ARGUMENTS_MAX_CHARACTERS LOAD_OPTIONS_MAX_CHARACTERS
#define ARGUMENTS_MAX_WORDS 4096

struct arguments {
    char **words;
    size_t count;
};

/*
 * From the shell's parameters, else from LoadOptions. Binary data gives no words, and a note.
 * ERR_TOO_LARGE, with a note too, beyond the limits. ERR_INVALID as for load_options_text().
 */
enum error arguments_from_firmware(struct arguments *arguments);

/*
 * Splits LoadOptions into words, which double quotes group. A first word that is the image's name
 * is dropped. Errors are those of load_options_text(), and leave no words.
 */
enum error arguments_split(struct arguments *arguments, const void *load_options, size_t bytes);

/* Splits a string in the same way, which changes it, and keeps every word. */
enum error arguments_from_text(struct arguments *arguments, char *text);

/* Takes over the word, which is NULL if its allocation failed. An error frees all the words. */
enum error arguments_add(struct arguments *arguments, char *word);

bool arguments_are_from_shell(void);

void arguments_free(struct arguments *arguments);
