/* What the fuzz targets share. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "drivers/platform/dma_route.h"
#include "tests/host/drivers/platform/parser_support.h"
#include "tests/host/fuzz/fuzz.h"

uint8_t *fuzz_copy(struct span input)
{
    uint8_t *copy = malloc(input.bytes);

    assert_non_null(copy);
    return input.bytes ? memcpy(copy, input.data, input.bytes) : copy;
}

void fuzz_add(struct fuzz_samples *samples, const void *data, size_t bytes)
{
    assert_in_range(samples->count, 0, FUZZ_MAX_SAMPLES - 1);
    assert_in_range(bytes, 1, FUZZ_MAX_BYTES);
    samples->items[samples->count++] = (struct span){fuzz_copy((struct span){data, bytes}), bytes};
}

void fuzz_add_texts(struct fuzz_samples *samples, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fuzz_add(samples, texts[i], strlen(texts[i]));
}

void fuzz_add_seed(struct fuzz_corpus *corpus, uint8_t form, const void *data, size_t bytes)
{
    uint8_t seed[FUZZ_MAX_BYTES] = {form};

    assert_in_range(bytes, 1, sizeof(seed) - 1);
    memcpy(seed + 1, data, bytes);
    fuzz_add(&corpus->seeds, seed, bytes + 1);
}

static void free_samples(struct fuzz_samples *samples)
{
    while (samples->count)
        free((void *)samples->items[--samples->count].data);
}

void fuzz_corpus_free(struct fuzz_corpus *corpus)
{
    free_samples(&corpus->seeds);
    free_samples(&corpus->words);
}

uint64_t fuzz_take(struct span *input, size_t bytes)
{
    size_t there = min_u64(bytes, input->bytes);
    uint64_t value = span_le(*input, 0, there);

    *input = span_from(*input, there);
    return value;
}

size_t fuzz_hex_dump(char *text, struct span data)
{
    char *next = text;

    for (size_t i = 0; i < data.bytes; i++) {
        if (i % 16 == 0)
            next += sprintf(next, "\n%02zx:", i);
        next += sprintf(next, " %02x", data.data[i]);
    }
    return (size_t)(stpcpy(next, "\n") - text);
}

bool fuzz_read_recording(enum error (*read)(struct platform *platform, const char *path),
                         struct platform *platform, struct span input)
{
    char path[32], complaint[1024] = "";
    int file = memfd_create("recording", 0);
    FILE *terminal = stderr;
    FILE *listener = fmemopen(complaint, sizeof(complaint) - 1, "w");

    assert_non_null(listener);
    assert_int_equal(write(file, input.bytes ? input.data : (const void *)"", input.bytes),
                     input.bytes);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);

    stderr = listener;
    enum error error = read(platform, path);
    stderr = terminal;

    assert_int_equal(fclose(listener), 0);
    assert_int_equal(close(file), 0);
    if (error == OK) {
        assert_string_equal(complaint, "");
    } else {
        assert_contains(complaint, path);
        assert_contains(complaint, error_text(error));
    }
    return error == OK;
}

/* A device's way to memory leads to a unit that firmware listed, or to none. */
static void check_route(const struct platform *platform, const struct dma_scope *scope)
{
    const struct dma_map *map = &platform->dma;
    struct dma_route route = dma_route_find(platform, scope->segment, (uint16_t)scope->first);

    if (route.iommu)
        assert_in_range(route.iommu - map->iommus, 0, map->iommu_count - 1);
    assert_int_not_equal(route.address_bits, 0);
}

/* The grouping that is chosen has a name, and a place for some CPU. */
static void check_grouping(const struct platform *platform)
{
    const struct machine *machine = &platform->machine;
    struct grouping grouping = topology_choose(&platform->topology, machine, -1);
    bool is_used = !machine->cpu_count;

    for (size_t i = 0; i < machine->cpu_count; i++)
        is_used |= topology_group_of(&grouping, &machine->cpus[i]) != TOPOLOGY_NOWHERE;
    assert_true(is_used);
    assert_int_equal(!grouping.kind, !grouping.source);
}

void fuzz_finish_snapshot(struct platform *platform)
{
    assert_snapshot_is_sound(platform);
    check_grouping(platform);
    /* Plumb stores to these, and a misaligned store would fault. */
    assert_true(is_aligned(platform->sbsa_watchdog.refresh.value, sizeof(uint32_t)));
    for (size_t i = 0; i < platform->machine.cpu_count; i++)
        assert_true(is_aligned(platform->machine.cpus[i].release_address.value, sizeof(uint64_t)));
    for (size_t i = 0; i < min_u64(platform->dma.scope_count, 8); i++)
        check_route(platform, &platform->dma.scopes[i]);
    for (size_t i = 0; i < platform->dma.iommu_count; i++) {
        struct phys_range registers = platform->dma.iommus[i].registers;

        assert_true(phys_range_end(registers) >= registers.base.value);
        assert_true(!registers.bytes || registers.base.value);
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(platform->dma.iommus[j].registers.base.value,
                                 registers.base.value);
    }
    platform_describe(platform);
    platform_free(platform);
}
