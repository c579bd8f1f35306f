/* Grouping CPUs by their NUMA nodes or sockets. */
#pragma once

#include "arch/machine.h"

#define TOPOLOGY_MAX_PLACES 8192
#define TOPOLOGY_NOWHERE UINT64_MAX

/* That a CPU is in a node, or in a socket. Firmware may also list CPUs that are absent. */
struct cpu_place {
    uint64_t cpu; /* its ID, or its ACPI processor UID */
    bool is_by_uid;
    uint32_t number;
};

struct cpu_places {
    struct cpu_place *items;
    size_t count;
};

struct topology {
    struct cpu_places nodes;
    const char *node_source;   /* "the SRAT" or "the device tree" */
    struct cpu_places sockets; /* from the PPTT */
};

/* The number in the first entry for that CPU, or TOPOLOGY_NOWHERE. */
uint64_t topology_find(const struct cpu_places *places, const struct machine_cpu *cpu);

struct grouping {
    const char *kind;   /* "node" or "socket"; NULL if all CPUs are in one group, number 0 */
    const char *source; /* as in "the SRAT" */
    const struct cpu_places *places;
    unsigned socket_shift; /* used without places */
};

/*
 * Groups by node if firmware gives any CPU one, and otherwise by socket. `socket_shift` is what
 * cpu_socket_shift() gives.
 */
struct grouping topology_choose(const struct topology *topology, const struct machine *machine,
                                int socket_shift);

/* The number of the CPU's group, or TOPOLOGY_NOWHERE. */
uint64_t topology_group_of(const struct grouping *grouping, const struct machine_cpu *cpu);
