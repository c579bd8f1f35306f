#include "boot/options/config.h"

#include <stdlib.h>

#include "tests/host/expect.h"

#define CLEAN "run=mm.*,wc.*\ntakeover\nout=my logs#1.txt\n"
#define WORDS "1:--run=mm.*,wc.* 2:--takeover 3:--out=my logs#1.txt"

static struct config config;
static struct arguments arguments;
static struct message problem;
static unsigned line;

/* From the heap, so that a read beyond the end shows. */
static enum error merge_bytes(const void *file, size_t bytes)
{
    void *copy = memcpy(malloc(bytes + !bytes), file, bytes);

    config_free(&config);

    enum error error = config_merge(&config, copy, bytes, &arguments, &problem, &line);
    free(copy);
    return error;
}

static void assert_words(const char *expected)
{
    struct message words = {0};

    for (size_t i = 0; i < config.merged.count; i++)
        message_add(&words, "%s%u:%s", i ? " " : "", i < config.line_count ? config.lines[i] : 0,
                    config.merged.words[i]);
    assert_string_equal(words.text, expected);
}

static void assert_reads(const char *text, const char *expected)
{
    assert_int_equal(merge_bytes(text, strlen(text)), OK);
    assert_words(expected);
}

static void assert_refused(const char *text, unsigned expected_line, const char *reason)
{
    assert_int_equal(merge_bytes(text, strlen(text)), ERR_INVALID);
    assert_int_equal(line, expected_line);
    assert_contains(problem.text, reason);
}

CASE(every_way_of_typing_it_gives_the_same_options)
{
    static const char *const forms[] = {
        CLEAN,
        ("\xef\xbb\xbf" CLEAN "\x1a"),
        "run=mm.*,wc.*\r\ntakeover\r\nout=my logs#1.txt",
        "run=mm.*,wc.*\rtakeover\rout=my logs#1.txt\r\r",
        "  --RUN\t=  mm.* , wc.*  # both\n--TakeOver = Yes\n\tOut = my logs#1.txt \n",
        "run=\"mm.*,wc.*\" ; both\ntakeover # now\nout = 'my logs#1.txt'# it\n",
        "run\xc2\xa0=\xc2\xa0mm.*,wc.*\n\xef\xbb\xbftakeover=1\nout=my logs#1.txt\n# end\n; end",
        "run=mm.*,wc.*\ntakeover\nout=my\xc2\xa0logs#1.txt",
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_reads(forms[i], WORDS);
    assert_reads("", "");
    assert_reads("\n\r\n \n# run=a\nout=\" a # b \"", "5:--out= a # b ");
    assert_reads("takeover\nseed=1\ntakeover=off\nprofile\nseed= # none",
                 "2:--seed=1 4:--profile 5:--seed=");
}

CASE(ucs2_reads_in_either_order_with_or_without_a_mark)
{
    for (unsigned form = 0; form < 4; form++) {
        uint8_t file[2 * sizeof(CLEAN) + 2] = {0};
        bool big = form & 1;
        size_t start = form & 2;

        file[big] = start ? 0xff : 0;
        file[!big] = start ? 0xfe : 0;
        for (size_t i = 0; i < strlen(CLEAN); i++)
            file[start + 2 * i + big] = CLEAN[i];
        for (size_t padding = 0; padding < 2; padding++) {
            assert_int_equal(merge_bytes(file, start + 2 * strlen(CLEAN) + padding), OK);
            assert_words(WORDS);
        }
    }
}

CASE(a_mistake_names_its_line_and_spares_the_others)
{
    assert_refused("seed=1\r\n\r\ntoken=\"secret\nfinish=reset\n=", 3, "a quote is not closed");
    assert_words("1:--seed=1 4:--finish=reset");
    assert_refused("run='a','b'", 1, "more after the closing quote");
    assert_refused("\n--takeover --dry-run", 2, "one key=value a line");
    assert_refused("= 5", 1, "there is no key");
    assert_refused("takeover=maybe", 1, "takeover: expected yes or no");
    assert_refused("Config=other.cfg", 1, "cannot name another");

    assert_int_equal(merge_bytes("seed=1\n\0takeover", 16), ERR_INVALID);
    assert_contains(problem.text, "not ASCII, UTF-8 or UCS-2");

    char *huge = memset(malloc(CONFIG_MAX_BYTES + 1), '\n', CONFIG_MAX_BYTES + 1);
    assert_int_equal(merge_bytes(huge, CONFIG_MAX_BYTES), OK);
    assert_int_equal(merge_bytes(huge, CONFIG_MAX_BYTES + 1), ERR_INVALID);
    free(huge);
}

CASE(the_settings_have_a_limit_and_comments_do_not_count)
{
    static const char pair[] = "list\n#\n";
    static char file[(ARGUMENTS_MAX_WORDS + 2) * sizeof(pair)];
    char *end = file;

    for (unsigned i = 0; i < ARGUMENTS_MAX_WORDS; i++)
        end = stpcpy(end, pair);
    assert_int_equal(merge_bytes(file, strlen(file)), OK);
    stpcpy(stpcpy(end, pair), pair);
    assert_refused(file, 2 * ARGUMENTS_MAX_WORDS + 1, "more than 4096 settings");
    assert_int_equal(config.merged.count, ARGUMENTS_MAX_WORDS);
}

CASE(an_argument_replaces_every_line_with_its_key)
{
    arguments = (struct arguments){(char *[]){"--run=c", "--dry-run", "--profile-source=pmu"}, 3};
    assert_reads("run=a\nrun=b\ndry-run=no\nprofile=5",
                 "4:--profile=5 0:--run=c 0:--dry-run 0:--profile-source=pmu");
    arguments = (struct arguments){0};
}

CASE(two_settings_on_one_line_are_refused)
{
    assert_refused("out=b.log --dry-run\n", 1, "one key=value a line");
    assert_refused("takeover\nout=b.log dry-run\n", 2, "one key=value a line");
    assert_refused("out=b.log\tseed=1\n", 1, "one key=value a line");
    assert_refused("out=b.log --dyr-run\n", 1, "one key=value a line");
    assert_reads("out=rack 4 - first run.log\n", "1:--out=rack 4 - first run.log");
}
