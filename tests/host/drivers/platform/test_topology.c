/* Nodes and sockets from tables that no recorded machine has, and the choice between them. */
#include "arch/cpu.h"
#include "arch/x86_64/features.h"
#include "drivers/platform/acpi_tables.h"
#include "tests/host/drivers/platform/parser_support.h"

#define PACKAGE 1
#define HAS_UID 2

static uint8_t table[512];
static size_t used;

static void start_table(size_t header_bytes, uint8_t revision)
{
    memset(table, 0, sizeof(table));
    table[8] = revision;
    used = header_bytes;
}

static uint8_t *add_record(uint8_t type, uint8_t bytes)
{
    uint8_t *record = table + used;

    record[0] = type;
    record[1] = bytes;
    used += bytes;
    return record;
}

static void add_apic(uint8_t id, uint32_t domain, bool enabled)
{
    uint8_t *record = add_record(0, 16);

    record[2] = (uint8_t)domain;
    record[3] = id;
    record[4] = enabled;
    put_le(record + 9, 3, domain >> 8);
}

/* An x2APIC's record, or a GICC's: the same three words, at other offsets. */
static void add_wide(uint8_t type, uint32_t cpu, uint32_t domain, bool enabled)
{
    uint8_t *words = type == 2 ? add_record(2, 24) + 4 : add_record(type, 18) + 2;

    put_le(words, 4, domain);
    put_le(words + 4, 4, cpu);
    put_le(words + 8, 4, enabled);
}

static uint32_t add_processor(uint32_t flags, uint32_t parent, uint32_t uid)
{
    uint8_t *record = add_record(0, 20);

    put_le(record + 4, 4, flags);
    put_le(record + 8, 4, parent);
    put_le(record + 12, 4, uid);
    return (uint32_t)(record - table);
}

static uint64_t by_id(const struct cpu_places *places, uint64_t id)
{
    return topology_find(places, &(struct machine_cpu){.id = id, .uid = MACHINE_NO_UID});
}

static uint64_t by_uid(const struct cpu_places *places, uint64_t uid)
{
    return topology_find(places, &(struct machine_cpu){.id = BIT(32), .uid = uid});
}

CASE(each_kind_of_affinity_counts_only_if_it_is_enabled)
{
    struct platform *platform = *state;
    const struct cpu_places *nodes = &platform->topology.nodes;

    start_table(48, 3);
    add_apic(1, 9, false);
    add_apic(1, 0x12345678, true);
    add_record(1, 40)[10] = 1;
    add_wide(2, 0x10000, 9, false);
    add_wide(2, 0x10000, 0x10002, true);
    add_wide(3, 7, 9, false);
    add_wide(3, 7, 0x10003, true);
    add_wide(4, 8, 9, true);
    assert_int_equal(acpi_parse_srat(platform, (struct span){table, used}), OK);
    assert_int_equal(nodes->count, 3);
    assert_int_equal(by_id(nodes, 1), 0x12345678);
    assert_int_equal(by_id(nodes, 0x10000), 0x10002);
    assert_int_equal(by_uid(nodes, 7), 0x10003);
    assert_int_equal(by_id(nodes, 7), TOPOLOGY_NOWHERE);
    assert_int_equal(by_uid(nodes, 1), TOPOLOGY_NOWHERE);
}

CASE(the_first_revision_has_domains_of_one_byte)
{
    struct platform *platform = *state;

    start_table(48, 1);
    add_apic(4, 0xffffff02, true);
    assert_int_equal(acpi_parse_srat(platform, (struct span){table, used}), OK);
    assert_int_equal(by_id(&platform->topology.nodes, 4), 2);
}

CASE(a_socket_is_the_package_above_a_leaf)
{
    struct platform *platform = *state;
    const struct cpu_places *sockets = &platform->topology.sockets;

    start_table(36, 1);

    uint32_t first = add_processor(PACKAGE, 0, 0);
    /* This cluster has the UID of a CPU in the other package. */
    uint32_t cluster = add_processor(HAS_UID, first, 1);
    add_record(1, 24);
    add_processor(HAS_UID, cluster, 0);
    add_processor(HAS_UID, (uint32_t)used + 20, 1);
    add_processor(PACKAGE, 0, 0);
    add_processor(HAS_UID | PACKAGE, 0, 2);
    /* One without a UID, its own parent, one whose parent is no record, and one with none. */
    add_processor(0, first, 3);
    add_processor(HAS_UID, (uint32_t)used, 4);
    add_processor(HAS_UID, first + 1, 5);
    add_processor(HAS_UID, UINT32_MAX, 6);
    assert_int_equal(acpi_parse_pptt(platform, (struct span){table, used}), OK);
    assert_int_equal(sockets->count, 3);
    for (uint64_t uid = 0; uid < 3; uid++)
        assert_int_equal(by_uid(sockets, uid), uid);
}

CASE(nodes_come_before_sockets_and_one_group_is_the_last_resort)
{
    struct machine_cpu cpu = {.id = 0x25, .uid = 1};
    struct machine machine = {.cpus = &cpu, .cpu_count = 1};
    struct cpu_place node = {.cpu = 0x25, .number = 7}, socket = {1, true, 3};
    struct topology topology = {{&node, 1}, "the SRAT", {&socket, 1}};

    struct grouping grouping = topology_choose(&topology, &machine, 4);
    assert_string_equal(grouping.kind, "node");
    assert_int_equal(topology_group_of(&grouping, &cpu), 7);

    /* A table that lists only absent CPUs is of no use. */
    node.cpu++;
    grouping = topology_choose(&topology, &machine, 4);
    assert_string_equal(grouping.source, "CPUID");
    assert_int_equal(topology_group_of(&grouping, &cpu), 2);

    grouping = topology_choose(&topology, &machine, -1);
    assert_string_equal(grouping.source, "the PPTT");
    assert_int_equal(topology_group_of(&grouping, &cpu), 3);

    socket.cpu++;
    grouping = topology_choose(&topology, &machine, -1);
    assert_null(grouping.kind);
    assert_int_equal(topology_group_of(&grouping, &cpu), 0);
}

static struct model {
    struct cpuid features, amd_sizes, levels[3];
} model;

struct cpuid x86_cpuid_subleaf(uint32_t leaf, uint32_t subleaf)
{
    assert_int_equal(leaf, 0xb);
    return model.levels[subleaf];
}

struct cpuid x86_cpuid(uint32_t leaf)
{
    if (leaf == 0 || leaf == 0x80000000)
        return (struct cpuid){.eax = leaf + 0xb};
    return leaf == 1 ? model.features : leaf == 0xb ? model.levels[0] : model.amd_sizes;
}

CASE(cpuid_gives_the_socket_by_the_newest_leaf_that_it_has)
{
    model = (struct model){.features.ebx = 12 << 16};
    assert_int_equal(cpu_socket_shift(), 0);
    model.features.edx = BIT(28);
    assert_int_equal(cpu_socket_shift(), 4);
    model.amd_sizes.ecx = 5 << 12;
    assert_int_equal(cpu_socket_shift(), 5);
    model.levels[0] = (struct cpuid){.eax = 1, .ebx = 2, .ecx = 0x100};
    model.levels[1] = (struct cpuid){.eax = 7, .ebx = 112, .ecx = 0x201};
    model.levels[2] = (struct cpuid){.ecx = 2};
    assert_int_equal(cpu_socket_shift(), 7);
}

FIXTURE(.setup = parser_setup, .teardown = parser_teardown);
