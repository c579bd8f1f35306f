/* Memory behind ivshmem's BAR 2. Every access traps, so that a fault can act on it. */

typedef struct {
    MemoryRegion region;
    uint8_t *cells;
    /* The write before this access, and what it replaced. */
    hwaddr last_at;
    uint64_t last_value, replaced;
    /* Since the last read: all writes, and those in a row to one address. */
    uint64_t burst, rewrites;
} TrappedBar;

static uint64_t trapped_bar_read(void *opaque, hwaddr at, unsigned size)
{
    TrappedBar *bar = opaque;
    uint64_t value;

    /* decode a read */
    value = ldn_le_p(bar->cells + at, size);
    /* answer a read */
    bar->burst = bar->rewrites = 0;
    return value;
}

static void trapped_bar_write(void *opaque, hwaddr at, uint64_t value, unsigned size)
{
    TrappedBar *bar = opaque;
    uint64_t before = bar->last_value;

    bar->burst++;
    bar->rewrites = at == bar->last_at ? bar->rewrites + 1 : 0;
    bar->last_at = at;
    bar->last_value = value;
    bar->replaced = ldn_le_p(bar->cells + at, size);
    /* take a write */
    stn_le_p(bar->cells + at, size, value);
}

static MemoryRegion *trapped_bar(Object *owner, MemoryRegion *ram)
{
    static const MemoryRegionOps ops = {
        .read = trapped_bar_read,
        .write = trapped_bar_write,
        .endianness = DEVICE_LITTLE_ENDIAN,
        .valid = {.min_access_size = 1, .max_access_size = 8, .unaligned = true},
        .impl = {.min_access_size = 1, .max_access_size = 8, .unaligned = true},
    };
    TrappedBar *bar = g_new0(TrappedBar, 1);

    bar->cells = memory_region_get_ram_ptr(ram);
    memory_region_init_io(&bar->region, owner, &ops, bar, "trapped", memory_region_size(ram));
    return &bar->region;
}
