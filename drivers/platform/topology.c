#include "drivers/platform/topology.h"

uint64_t topology_find(const struct cpu_places *places, const struct machine_cpu *cpu)
{
    for (size_t i = 0; i < places->count; i++) {
        const struct cpu_place *place = &places->items[i];

        if (place->cpu == (place->is_by_uid ? cpu->uid : cpu->id))
            return place->number;
    }
    return TOPOLOGY_NOWHERE;
}

static bool places_any(const struct cpu_places *places, const struct machine *machine)
{
    for (size_t i = 0; i < machine->cpu_count; i++) {
        if (topology_find(places, &machine->cpus[i]) != TOPOLOGY_NOWHERE)
            return true;
    }
    return false;
}

struct grouping topology_choose(const struct topology *topology, const struct machine *machine,
                                int socket_shift)
{
    if (places_any(&topology->nodes, machine))
        return (struct grouping){"node", topology->node_source, &topology->nodes, 0};
    if (socket_shift >= 0)
        return (struct grouping){"socket", "CPUID", NULL, (unsigned)socket_shift};
    if (places_any(&topology->sockets, machine))
        return (struct grouping){"socket", "the PPTT", &topology->sockets, 0};
    return (struct grouping){0};
}

uint64_t topology_group_of(const struct grouping *grouping, const struct machine_cpu *cpu)
{
    if (grouping->places)
        return topology_find(grouping->places, cpu);
    return grouping->kind ? cpu->id >> grouping->socket_shift : 0;
}
