#include "boot/options/arguments.h"

#include <stdlib.h>

#include "arch/lib/message.h"
#include "drivers/efi/ucs2.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/expect.h"

static void assert_words(struct arguments *arguments, const char *expected)
{
    struct message words = {0};

    for (size_t i = 0; i < arguments->count; i++)
        message_add(&words, "[%s]", arguments->words[i]);
    arguments_free(arguments);
    assert_string_equal(words.text, expected);
}

/* From an odd address, in a block that ends with the data, so that the sanitizers see mistakes. */
static enum error split(struct arguments *arguments, const void *data, size_t bytes)
{
    uint8_t *block = malloc(bytes + 1);

    memcpy(block + 1, data, bytes);
    enum error error = arguments_split(arguments, block + 1, bytes);
    free(block);
    return error;
}

static void assert_split(const void *data, size_t bytes, const char *expected)
{
    struct arguments arguments;

    assert_int_equal(split(&arguments, data, bytes), OK);
    assert_words(&arguments, expected);
}

#define ASSERT_SPLIT(text, expected) assert_split(text, sizeof(text), expected)

CASE(drops_the_image_name_if_there_is_one)
{
    ASSERT_SPLIT(u"plumb.efi --list --seed=1", "[--list][--seed=1]");
    ASSERT_SPLIT(u"\"fs0:\\my tools\\plumb\" --list", "[--list]");
    ASSERT_SPLIT(u"--list --seed=1", "[--list][--seed=1]");
    ASSERT_SPLIT(u"plumb", "");
}

CASE(keeps_a_mistyped_first_option)
{
    ASSERT_SPLIT(u"run=mm.*", "[run=mm.*]");
    ASSERT_SPLIT(u"\u2013takeover", "[\u2013takeover]");
    ASSERT_SPLIT(u"plumb list", "[list]");
    ASSERT_SPLIT(u"dry-run --list", "[dry-run][--list]");
    ASSERT_SPLIT(u"\u2212\u2212dry-run", "[\u2212\u2212dry-run]");
    ASSERT_SPLIT(u"\u00a0--dry-run", "[\u00a0--dry-run]");
    ASSERT_SPLIT(u"03:00.0/2", "[03:00.0/2]");
}

CASE(quotes_group_and_spaces_separate)
{
    ASSERT_SPLIT(u" \t--out=\"a  b\".log\r\n\"--run=x\" ", "[--out=a  b.log][--run=x]");
    ASSERT_SPLIT(u"--a \"\" \"open end", "[--a][][open end]");
    ASSERT_SPLIT(u"\ufeff--out=r\u00e9sum\u00e9", "[--out=r\u00e9sum\u00e9]");
}

CASE(takes_any_size)
{
    assert_split(u"--list", 12, "[--list]");
    assert_split(u"--list", 13, "[--list]");
    assert_split(u"--list", 11, "[--lis]");
    assert_split(u"", 0, "");
    ASSERT_SPLIT(u"\0\0", "");
    ASSERT_SPLIT(u"--list\0\x01junk", "[--list]");
}

CASE(reads_single_bytes_too)
{
    ASSERT_SPLIT("--dry-run --seed=1", "[--dry-run][--seed=1]");
    assert_split("\\EFI\\a.efi --list", 17, "[--list]");
    ASSERT_SPLIT("--out=r\u00e9sum\u00e9", "[--out=r\u00e9sum\u00e9]");
    ASSERT_SPLIT("dry-run", "[dry-run]");
}

/* Active, with a description, a path of one node and the end, and then the optional data. */
#define ENTRY "\1\0\0\0\x0c\0P\0-\0\0\0\4\4\x08\0a\0\0\0\x7f\xff\4\0"

CASE(reads_the_optional_data_of_a_whole_boot_entry)
{
    ASSERT_SPLIT(ENTRY "-\0-\0l\0i\0s\0t\0\0", "[--list]");
    ASSERT_SPLIT(ENTRY "--list", "[--list]");
    assert_split(ENTRY, sizeof(ENTRY) - 1, "");
}

CASE(never_ignores_data_that_holds_an_option)
{
    struct arguments arguments;

    assert_int_equal(split(&arguments, u"--list\0--dry-run", 34), ERR_INVALID);
    assert_int_equal(split(&arguments, "\0-\0-\0d\0r\0y", 10), ERR_INVALID);
    assert_int_equal(split(&arguments, "\1\2--dry-run", 11), ERR_INVALID);
    assert_int_equal(arguments.count, 0);
}

CASE(refuses_binary_data)
{
    static const uint8_t samples[][8] = {
        {0x01, 0, 0, 0, 0x74, 0, 'P', 0},                 /* an active boot entry */
        {0, 0, 0, 0, 0x74, 0, 'P', 0},                    /* an inactive one */
        {0x4e, 0xac, 0x08, 0x81, 0x11, 0x9f, 0x59, 0x4d}, /* a GUID */
    };
    struct arguments arguments;

    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        assert_int_equal(split(&arguments, samples[i], sizeof(samples[i])), ERR_MALFORMED);
        assert_int_equal(arguments.count, 0);
    }
}

CASE(prefers_the_shell_to_load_options)
{
    CHAR16 *words[] = {u"FS0:\\plumb.efi", u"--out=a b"};
    EFI_SHELL_PARAMETERS_PROTOCOL shell = {.Argv = words, .Argc = COUNT_OF(words)};
    struct arguments arguments;

    firmware.image.LoadOptions = u"--list";
    firmware.image.LoadOptionsSize = sizeof(u"--list");
    assert_int_equal(arguments_from_firmware(&arguments), OK);
    assert_words(&arguments, "[--list]");

    fake_firmware_install(efi.image, (EFI_GUID)EFI_SHELL_PARAMETERS_PROTOCOL_GUID, &shell);
    assert_int_equal(arguments_from_firmware(&arguments), OK);
    assert_words(&arguments, "[--out=a b]");
}

CASE(notes_binary_load_options_but_not_absent_ones)
{
    struct arguments arguments;

    firmware.image.LoadOptionsSize = 4;
    assert_int_equal(arguments_from_firmware(&arguments), OK);
    assert_string_equal(expect_log(), "");

    firmware.image.LoadOptions = "\x01\x00\x02\x00";
    assert_int_equal(arguments_from_firmware(&arguments), OK);
    assert_words(&arguments, "");
    assert_contains(expect_log(), "ignoring 4 bytes of LoadOptions");
}

static void assert_limit(enum error expected, size_t words)
{
    struct arguments arguments;

    expect_fresh_log();
    assert_int_equal(arguments_from_firmware(&arguments), expected);
    assert_int_equal(arguments.count, words);
    assert_string_equal(
        expect_log(),
        expected == OK ? "" : "# the command line has more than 65536 characters or 4096 words\n");
    arguments_free(&arguments);
}

CASE(load_options_have_limits_and_are_not_read_beyond_them)
{
    static uint16_t text[ARGUMENTS_MAX_CHARACTERS + 1];

    for (size_t i = 0; i < COUNT_OF(text); i++)
        text[i] = '-';
    firmware.image.LoadOptions = text;
    firmware.image.LoadOptionsSize = 2 * ARGUMENTS_MAX_CHARACTERS;
    assert_limit(OK, 1);
    firmware.image.LoadOptionsSize = UINT32_MAX;
    assert_limit(ERR_TOO_LARGE, 0);

    for (size_t i = 1; i < COUNT_OF(text); i += 2)
        text[i] = ' ';
    firmware.image.LoadOptionsSize = 4 * ARGUMENTS_MAX_WORDS;
    assert_limit(OK, ARGUMENTS_MAX_WORDS);
    firmware.image.LoadOptionsSize += 2;
    assert_limit(ERR_TOO_LARGE, 0);
}

CASE(the_shell_has_the_same_limits)
{
    static CHAR16 *words[ARGUMENTS_MAX_WORDS + 2];
    EFI_SHELL_PARAMETERS_PROTOCOL shell = {.Argv = words, .Argc = ARGUMENTS_MAX_WORDS + 1};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = u"--run=sixteen.ch";
    words[ARGUMENTS_MAX_WORDS + 1] = u"";
    fake_firmware_install(efi.image, (EFI_GUID)EFI_SHELL_PARAMETERS_PROTOCOL_GUID, &shell);
    assert_limit(OK, ARGUMENTS_MAX_WORDS);
    shell.Argc++;
    assert_limit(ERR_TOO_LARGE, 0);
    shell.Argc--;
    words[1] = u"--run=seventeen.c";
    assert_limit(ERR_TOO_LARGE, 0);
}

CASE(random_words_survive_quoting)
{
    uint64_t seed = 1;

    for (unsigned round = 0; round < 5000; round++) {
        struct message line = {"plumb"};
        struct message expected = {0};

        for (uint64_t words = expect_random(&seed) % 8; words; words--) {
            char word[10] = {0};

            for (uint64_t i = expect_random(&seed) % sizeof(word); i; i--)
                word[i - 1] = "ab -=\\\t"[expect_random(&seed) % 7];
            message_add(&line, !*word || strpbrk(word, " \t") ? " \"%s\"" : "  %s", word);
            message_add(&expected, "[%s]", word);
        }

        uint16_t *wide = ucs2_from_utf8(line.text);
        assert_split(wide, 2 * strlen(line.text) + expect_random(&seed) % 3, expected.text);
        free(wide);
    }
}

CASE(every_character_survives_utf8)
{
    for (uint32_t character = 1; character <= UINT16_MAX; character++) {
        char *narrow = ucs2_to_utf8(&(uint16_t){(uint16_t)character}, 1);
        uint16_t *wide = ucs2_from_utf8(narrow);

        assert_int_equal(wide[0], character);
        assert_int_equal(wide[1], 0);
        free(narrow);
        free(wide);
    }

    uint16_t *replaced = ucs2_from_utf8("\x80z\xe0\x80\x80\xe2\x80");
    assert_memory_equal(replaced, u"\ufffdz\ufffd\ufffd", 10);
    free(replaced);
}

FIXTURE(.setup = fake_firmware_reset);
