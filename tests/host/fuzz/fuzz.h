/*
 * Fuzz targets. Each fuzz_NAME.c defines one, which `make fuzz` runs under libFuzzer (fuzzer.c)
 * and `make test` on seeded mutations (test_fuzz.c).
 */
#pragma once

#include "boot/options/options.h"
#include "drivers/platform/platform.h"
#include "drivers/platform/span.h"
#include "tests/host/expect.h"

#define FUZZ_MAX_BYTES 8192
#define FUZZ_MAX_SAMPLES 256

struct fuzz_samples {
    struct span items[FUZZ_MAX_SAMPLES];
    size_t count;
};

struct fuzz_corpus {
    struct fuzz_samples seeds; /* sound inputs, each of which the target accepts */
    struct fuzz_samples words; /* the dictionary */
};

struct fuzz_target {
    /* Once, before any input. */
    void (*prepare)(struct fuzz_corpus *corpus);
    /* Fails an assertion if a property does not hold. Gives whether the input was accepted. */
    bool (*run)(struct span input);
};

#define FUZZ_TARGETS(X) X(acpi) X(config) X(fdt) X(http) X(memmap) X(options) X(pci)
#define FUZZ_DECLARE(name) extern const struct fuzz_target fuzz_##name;
FUZZ_TARGETS(FUZZ_DECLARE)

void fuzz_add(struct fuzz_samples *samples, const void *data, size_t bytes);
void fuzz_add_texts(struct fuzz_samples *samples, const char *const *texts, size_t count);
/* For a target whose input starts with a byte that says which form the rest has. */
void fuzz_add_seed(struct fuzz_corpus *corpus, uint8_t form, const void *data, size_t bytes);
void fuzz_corpus_free(struct fuzz_corpus *corpus);

/* Takes a little-endian number off the input, with zeros for what is missing. */
uint64_t fuzz_take(struct span *input, size_t bytes);
/* A copy from malloc that ends with the data, so that the sanitizers see a read beyond it. */
uint8_t *fuzz_copy(struct span input);

/* Rows of "OFFSET: XX XX ...", as lspci and acpidump write them. Gives the text's length. */
size_t fuzz_hex_dump(char *text, struct span data);

/* Has one of plumb-inspect's readers read the input. It must complain if and only if it fails. */
bool fuzz_read_recording(enum error (*read)(struct platform *platform, const char *path),
                         struct platform *platform, struct span input);

/* Checks a snapshot and what is derived from it, and frees it. */
void fuzz_finish_snapshot(struct platform *platform);

/* From fuzz_options.c: parses the words and checks the result; and what --help offers. */
bool fuzz_try_options(const struct arguments *arguments);
void fuzz_add_option_words(struct fuzz_corpus *corpus);
