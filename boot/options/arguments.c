#include "boot/options/arguments.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "boot/options/spelling.h"
#include "drivers/console/log.h"
#include "drivers/efi/efi.h"
#include "drivers/efi/ucs2.h"

enum error arguments_add(struct arguments *arguments, char *word)
{
    char **words = word ? realloc(arguments->words, (arguments->count + 1) * sizeof(*words)) : NULL;

    if (!words) {
        free(word);
        arguments_free(arguments);
        return ERR_NO_MEMORY;
    }
    words[arguments->count++] = word;
    arguments->words = words;
    return OK;
}

static bool is_space(unsigned character)
{
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

/* Unquotes the next word in place and moves past it. NULL at the end. */
static char *next_word(char **cursor)
{
    char *from = *cursor;

    while (is_space((uint8_t)*from))
        from++;
    if (!*from)
        return NULL;

    char *word = from;
    char *to = from;
    for (bool quoted = false; *from && (quoted || !is_space((uint8_t)*from)); from++) {
        if (*from == '"')
            quoted = !quoted;
        else
            *to++ = *from;
    }
    *cursor = *from ? from + 1 : from;
    *to = '\0';
    return word;
}

/* Only what can be nothing else is dropped: "dry-run" is an option that has lost its dashes. */
static bool is_image_name(const char *word)
{
    size_t length = strlen(word);

    if (strchr(word, '=') || spelling_skip_dashes(&word))
        return false;
    return strncasecmp(word, "plumb", 5) == 0 || word[0] == '/' || strchr(word, '\\') ||
           (length > 4 && strcasecmp(word + length - 4, ".efi") == 0);
}

static enum error refuse_excess(struct arguments *arguments)
{
    arguments_free(arguments);
    return ERR_TOO_LARGE;
}

static enum error split_text(struct arguments *arguments, char *text, bool may_name_image)
{
    char *word = next_word(&text);

    if (word && may_name_image && is_image_name(word))
        word = next_word(&text);
    for (; word; word = next_word(&text)) {
        if (arguments->count == ARGUMENTS_MAX_WORDS)
            return refuse_excess(arguments);
        TRY(arguments_add(arguments, strdup(word)));
    }
    return OK;
}

enum error arguments_from_text(struct arguments *arguments, char *text)
{
    *arguments = (struct arguments){0};
    return split_text(arguments, text, false);
}

enum error arguments_split(struct arguments *arguments, const void *load_options, size_t bytes)
{
    char *text;

    *arguments = (struct arguments){0};
    TRY(load_options_text(load_options, bytes, &text));

    enum error error = split_text(arguments, text, true);
    free(text);
    return error;
}

static const EFI_SHELL_PARAMETERS_PROTOCOL *shell_parameters(void)
{
    return efi_protocol(efi.image, (EFI_GUID)EFI_SHELL_PARAMETERS_PROTOCOL_GUID);
}

bool arguments_are_from_shell(void)
{
    return shell_parameters() != NULL;
}

static enum error copy_shell_words(struct arguments *arguments,
                                   const EFI_SHELL_PARAMETERS_PROTOCOL *shell)
{
    size_t room = ARGUMENTS_MAX_CHARACTERS;

    for (size_t i = 1; i < shell->Argc; i++) {
        size_t length = ucs2_length(shell->Argv[i], room + 1);

        if (length > room || i > ARGUMENTS_MAX_WORDS)
            return refuse_excess(arguments);
        room -= length;
        TRY(arguments_add(arguments, ucs2_to_utf8(shell->Argv[i], length)));
    }
    return OK;
}

enum error arguments_from_firmware(struct arguments *arguments)
{
    const EFI_SHELL_PARAMETERS_PROTOCOL *shell = shell_parameters();
    const EFI_LOADED_IMAGE *image = efi_loaded_image();
    enum error error = OK;

    *arguments = (struct arguments){0};
    if (shell) {
        error = copy_shell_words(arguments, shell);
    } else if (image) {
        error = arguments_split(arguments, image->LoadOptions, image->LoadOptionsSize);
        if (error == ERR_MALFORMED) {
            log_note("ignoring %u bytes of LoadOptions that are not UCS-2 text or UTF-8",
                     (unsigned)image->LoadOptionsSize);
            return OK;
        }
    }
    if (error == ERR_TOO_LARGE)
        log_note("the command line has more than %d characters or %d words",
                 ARGUMENTS_MAX_CHARACTERS, ARGUMENTS_MAX_WORDS);
    return error;
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->count; i++)
        free(arguments->words[i]);
    free(arguments->words);
    *arguments = (struct arguments){0};
}
