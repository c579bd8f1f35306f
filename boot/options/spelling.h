/* Mistyped options: what was meant, and how much of them a usage error may repeat. */
#pragma once

#include "arch/lib/message.h"

/* No option's name is near this long, so a longer word is not a mistyped one. */
#define SPELLING_NAME_BYTES 32

/* Edits that turn one word into the other, ignoring case; a swap of neighbours counts as one. */
size_t spelling_distance(const char *typed, size_t typed_length, const char *name);

/* Moves the cursor past hyphens and the dashes that editors put in their place, and counts them. */
size_t spelling_skip_dashes(const char **cursor);

/* Replaces each occurrence of the secret in the text with asterisks. */
void spelling_hide(struct message *text, const char *secret);

/* Whether a --token has run into the end of this word, as when a space or a quote is missing. */
bool spelling_hides_token(const char *word);

/*
 * Starts a usage error with the word, less whatever may be a token: what follows any spelling of
 * that name, the value of an option that is not `known`, and a stray word after `previous`.
 */
void spelling_quote(struct message *problem, const char *word, bool known, const char *previous);
