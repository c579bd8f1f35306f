/* plumb.cfg in each of its encodings, through to the options that it gives. */
#include <stdlib.h>

#include "boot/options/config.h"
#include "drivers/efi/ucs2.h"
#include "tests/host/fuzz/fuzz.h"

#define BYTE_ORDER_MARK 0xfeff

/* They override the file's lines with these keys. */
static const struct arguments arguments = {(char *[]){"--repeat=2", "--wc-partial"}, 2};

struct reading {
    enum error error;
    struct config config;
    struct message problem;
    unsigned line;
};

/* Into `file`, which has room for two bytes a byte and a mark. Gives the length. */
static size_t widen(uint8_t *file, const char *text, bool big_endian, bool marked)
{
    uint16_t *wide = ucs2_from_utf8(text);
    size_t count = ucs2_length(wide, SIZE_MAX) + marked;

    for (size_t i = 0; i < count; i++) {
        uint16_t character = marked && i == 0 ? BYTE_ORDER_MARK : wide[i - marked];

        file[2 * i + big_endian] = (uint8_t)character;
        file[2 * i + !big_endian] = (uint8_t)(character >> 8);
    }
    free(wide);
    return 2 * count;
}

static void prepare(struct fuzz_corpus *corpus)
{
    static const char *const files[] = {
        "# Rack 4\nrun = mm.*, wc.*\nbar = 03:00.0/2@0+64K   # the scratch window\ntakeover\n",
        "\xef\xbb\xbf--NET=dhcp\r\n; a note\r\nserve\r\ntoken='Zq9-secret' # ours\r\n\x1a",
        "dry-run=yes\rout\xc2\xa0=\"r\xc3\xa9sum\xc3\xa9 #1\"\rdry-run = off\rrepeat=9\rprofile",
    };
    static const char *const words[] = {
        "\r\n", " #", "\xef\xbb\xbf", "\xc2\xa0", "\xff\xfe", "=no\n", "=True\n", "\nconfig=",
    };
    uint8_t wide[256];

    fuzz_add_texts(&corpus->seeds, files, COUNT_OF(files));
    fuzz_add(&corpus->seeds, wide, widen(wide, files[0], false, true));
    fuzz_add(&corpus->seeds, wide, widen(wide, files[2], true, false));
    fuzz_add_texts(&corpus->words, words, COUNT_OF(words));
    fuzz_add_option_words(corpus);
}

static struct reading read_file(struct span file)
{
    struct reading reading;
    uint8_t *copy = fuzz_copy(file);

    reading.error = config_merge(&reading.config, copy, file.bytes, &arguments, &reading.problem,
                                 &reading.line);
    free(copy);
    return reading;
}

static void check_reading(const struct reading *reading, struct span file)
{
    const struct config *config = &reading->config;
    unsigned lines = 1;

    for (size_t i = 0; i < file.bytes; i++)
        lines += file.data[i] == '\r' || file.data[i] == '\n';
    assert_int_equal(reading->error, reading->problem.text[0] ? ERR_INVALID : OK);
    assert_in_range(reading->line, 0, reading->error == OK ? 0 : lines);
    assert_int_equal(config->merged.count, config->line_count + arguments.count);
    for (size_t i = 0; i < config->line_count; i++) {
        const char *word = config->merged.words[i];

        assert_in_range(config->lines[i], i ? config->lines[i - 1] + 1 : 1, lines);
        assert_int_not_equal(config->lines[i], reading->line);
        assert_memory_equal(word, "--", 2);
        assert_null(strpbrk(word, "\r\n"));
        assert_int_not_equal(strncmp(word, "--repeat=", strlen("--repeat=")), 0);
        assert_int_not_equal(strncmp(word, "--config=", strlen("--config=")), 0);
    }
    for (size_t i = 0; i < arguments.count; i++)
        assert_string_equal(config->merged.words[config->line_count + i], arguments.words[i]);
}

static void expect_same_reading(const struct reading *expected, const uint8_t *file, size_t bytes)
{
    struct reading actual = read_file((struct span){file, bytes});

    assert_string_equal(actual.problem.text, expected->problem.text);
    assert_int_equal(actual.line, expected->line);
    assert_int_equal(actual.config.line_count, expected->config.line_count);
    for (size_t i = 0; i < actual.config.line_count; i++) {
        assert_string_equal(actual.config.merged.words[i], expected->config.merged.words[i]);
        assert_int_equal(actual.config.lines[i], expected->config.lines[i]);
    }
    config_free(&actual.config);
}

static bool is_utf8(const char *text)
{
    uint16_t *wide = ucs2_from_utf8(text);
    char *again = ucs2_to_utf8(wide, ucs2_length(wide, SIZE_MAX));
    bool same = strcmp(text, again) == 0;

    free(wide);
    free(again);
    return same;
}

/* However an editor saves a text, it means the same. */
static void check_encodings(const struct reading *expected, const char *text)
{
    static uint8_t file[2 * FUZZ_MAX_BYTES + 3];
    size_t bytes = 0;

    for (unsigned form = 0; form < 4; form++) {
        bool marked = form & 2;

        if (marked || (uint8_t)text[0] < 0x80)
            expect_same_reading(expected, file, widen(file, text, form & 1, marked));
    }
    if (strchr(text, '\r'))
        return;
    for (const char *next = "\xef\xbb\xbf"; *next; next++)
        file[bytes++] = (uint8_t)*next;
    for (const char *next = text; *next; next++) {
        if (*next == '\n')
            file[bytes++] = '\r';
        file[bytes++] = (uint8_t)*next;
    }
    expect_same_reading(expected, file, bytes);
}

static bool run(struct span input)
{
    struct reading reading = read_file(input);
    char *text = strndup((const char *)input.data, input.bytes);

    check_reading(&reading, input);
    if (strlen(text) == input.bytes && input.bytes <= FUZZ_MAX_BYTES && is_utf8(text))
        check_encodings(&reading, text);

    bool accepted = fuzz_try_options(&reading.config.merged) && reading.error == OK;
    config_free(&reading.config);
    free(text);
    return accepted;
}

const struct fuzz_target fuzz_config = {prepare, run};
