/* What the operator asked for: the arguments, on top of the configuration file. */
#pragma once

#include "boot/options/options.h"

/* As options_parse(). A mistake in the file is named by its line. */
MUST_CHECK enum error options_read(struct options *options, struct message *problem);

/* Adds to a usage error where its word came from, and hides the token in it. */
void options_blame(const struct options *options, struct message *problem);

/* Notes the options in force, but for secrets, and the file that some came from. */
void options_describe(const struct arguments *all);
