/* libFuzzer's entry points. The linker makes `fuzzer_target` a name for one of the targets. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/host/fuzz/fuzz.h"

extern const struct fuzz_target fuzzer_target;

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

static FILE *create(const char *path)
{
    FILE *file = fopen(path, "wb");

    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    return file;
}

static void write_seeds(const char *folder, const struct fuzz_samples *seeds)
{
    for (size_t i = 0; i < seeds->count; i++) {
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s/seed-%zu", folder, i);

        FILE *file = create(path);
        assert_int_equal(fwrite(seeds->items[i].data, seeds->items[i].bytes, 1, file), 1);
        assert_int_equal(fclose(file), 0);
    }
}

static void write_dictionary(const char *path, const struct fuzz_samples *words)
{
    FILE *file = create(path);

    for (size_t i = 0; i < words->count; i++) {
        fputc('"', file);
        for (size_t j = 0; j < words->items[i].bytes; j++)
            fprintf(file, "\\x%02x", words->items[i].data[j]);
        fputs("\"\n", file);
    }
    assert_int_equal(fclose(file), 0);
}

/* "--prepare FOLDER DICTIONARY" writes the seeds and the words, and runs nothing. */
int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    static struct fuzz_corpus corpus;
    char **words = *arguments;

    fuzzer_target.prepare(&corpus);
    if (*count == 4 && strcmp(words[1], "--prepare") == 0) {
        write_seeds(words[2], &corpus.seeds);
        write_dictionary(words[3], &corpus.words);
        exit(EXIT_SUCCESS);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    fuzzer_target.run((struct span){data, bytes});
    return 0;
}
