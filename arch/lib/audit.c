#include "arch/lib/audit.h"

#include <inttypes.h>
#include <stdio.h>

static struct audit_finding *finding_for(struct audit *audit, const struct audit_rule *rule)
{
    for (size_t i = 0; i < audit->finding_count; i++) {
        if (audit->findings[i].rule == rule)
            return &audit->findings[i];
    }
    if (audit->finding_count == AUDIT_MAX_FINDINGS)
        __builtin_trap();
    audit->findings[audit->finding_count].rule = rule;
    return &audit->findings[audit->finding_count++];
}

bool audit_check(struct audit *audit, const struct audit_rule *rule, bool held,
                 struct phys_range range, const char *format, ...)
{
    audit->checks += rule->grade != AUDIT_UNCHECKED;
    if (held)
        return true;

    struct audit_finding *finding = finding_for(audit, rule);
    bool continues = range.bytes && finding->bytes && range.base.value == finding->latest_end;

    finding->place_count += !continues;
    finding->bytes += min_u64(range.bytes, UINT64_MAX - finding->bytes);
    finding->latest_end = phys_range_end(range);
    if (finding->place_count > AUDIT_NAMED_PLACES)
        return false;

    struct audit_place *place = &finding->first[finding->place_count - 1];
    if (continues) {
        place->range.bytes += range.bytes;
        return false;
    }

    va_list arguments;
    place->range = range;
    va_start(arguments, format);
    vsnprintf(place->detail, sizeof(place->detail), format, arguments);
    va_end(arguments);
    return false;
}

static void add_place(struct message *line, const struct audit_place *place)
{
    if (!place->range.bytes) {
        message_add(line, "%s", place->detail);
        return;
    }
    message_add(line, "0x%" PRIx64 "-0x%" PRIx64, place->range.base.value,
                phys_range_end(place->range) - 1);
    if (place->detail[0])
        message_add(line, " (%s)", place->detail);
}

struct message audit_describe(const struct audit_finding *finding)
{
    const struct audit_rule *rule = finding->rule;
    struct message line = {0};
    /* Advice is about a habit of the firmware, and one example shows it. */
    size_t named =
        min_u64(finding->place_count, rule->grade == AUDIT_ADVICE ? 1 : AUDIT_NAMED_PLACES);

    message_add(&line, "%s", rule->breach);
    for (size_t i = 0; i < named; i++) {
        const struct audit_place *place = &finding->first[i];

        if (place->range.bytes || place->detail[0])
            message_add(&line, i ? ", " : ": ");
        add_place(&line, place);
    }
    if (finding->place_count > named)
        message_add(&line, " and %zu more", finding->place_count - named);
    if (finding->place_count > named && finding->bytes)
        message_add(&line, ", %" PRIu64 " %s in all",
                    finding->bytes / (finding->bytes < 10 * MIB ? KIB : MIB),
                    finding->bytes < 10 * MIB ? "KiB" : "MiB");
    if (rule->source)
        message_add(&line, " [%s%s]", rule->source,
                    rule->grade == AUDIT_TOLERATED ? "; required, but working machines break it"
                    : rule->grade == AUDIT_ADVICE  ? "; advice"
                                                   : "");
    return line;
}
