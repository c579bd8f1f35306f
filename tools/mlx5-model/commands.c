/* Each command's lengths, fields and place in the order, and the checks that follow from them. */
#include "tools/mlx5-model/hca.h"

#define ALL 0xffffffffu
#define NUMBER 0x00ffffffu
#define FUNCTION 0x8000ffffu
#define LOG_PAGE 0x1f000000u
#define SIZE_AND_UAR 0x1fffffffu

#define LIVE (HCA_ENABLED | HCA_RUNNING)
#define HOLDING (LIVE | HCA_TORN_DOWN)

#define HEADER_BYTES 8
#define MAX_FIELDS 12

struct field {
    uint16_t offset;
    uint32_t mask;
};

struct rule {
    const char *name;
    uint16_t opcode;
    uint16_t first_modifier, last_modifier;
    /* For a command of variable length these are minimums, and its handler checks the rest. */
    uint32_t in_bytes, out_bytes;
    bool in_tail, out_tail;
    unsigned phases;
    hca_handler *handler;
    enum hca_kind kind;
    struct field fields[MAX_FIELDS]; /* all other bits are reserved */
};

static enum hca_status do_nothing(struct hca_command *command)
{
    (void)command;
    return HCA_OK;
}

#define RULE(title, code, in, out, when, function)                                   \
    .name = title, .opcode = code, .in_bytes = in, .out_bytes = out, .phases = when, \
    .handler = function
#define CREATE(title, code, in, what, function) \
    RULE(title, code, in, 0x10, HCA_RUNNING, function), .kind = what
#define DESTROY(title, code, what, mask) \
    CREATE(title, code, 0x10, what, hca_destroy_object), .fields = {{0x08, mask}}
#define MODIFIERS(first, last) .first_modifier = first, .last_modifier = last

/* clang-format off */
static const struct rule rules[] = {
    {RULE("QUERY_HCA_CAP", 0x100, 0x10, 0x1010, LIVE, hca_query_capabilities), MODIFIERS(0, 1)},
    {RULE("INIT_HCA", 0x102, 0x10, 0x10, HCA_ENABLED, hca_initialise), .in_tail = true},
    {RULE("TEARDOWN_HCA", 0x103, 0x10, 0x10, HCA_RUNNING, hca_tear_down),
     .fields = {{0x08, 0xffff}}},
    {RULE("ENABLE_HCA", 0x104, 0x10, 0x0c, HCA_DISABLED, hca_enable),
     .fields = {{0x08, FUNCTION}}},
    {RULE("DISABLE_HCA", 0x105, 0x10, 0x0c, HCA_ENABLED | HCA_TORN_DOWN, hca_disable),
     .fields = {{0x08, FUNCTION}}},
    {RULE("QUERY_PAGES", 0x107, 0x10, 0x10, LIVE, hca_query_pages), MODIFIERS(1, 3),
     .fields = {{0x08, 0x80000000}}},
    {RULE("MANAGE_PAGES", 0x108, 0x10, 0x10, LIVE, hca_decline_pages),
     .fields = {{0x08, FUNCTION}}},
    {RULE("MANAGE_PAGES", 0x108, 0x10, 0x10, LIVE, hca_give_pages), MODIFIERS(1, 1),
     .in_tail = true, .fields = {{0x08, FUNCTION}, {0x0c, ALL}}},
    {RULE("MANAGE_PAGES", 0x108, 0x10, 0x10, HOLDING, hca_take_pages), MODIFIERS(2, 2),
     .out_tail = true, .fields = {{0x08, FUNCTION}, {0x0c, ALL}}},
    {RULE("SET_HCA_CAP", 0x109, 0x10, 0x10, HCA_ENABLED, hca_set_capabilities), .in_tail = true},
    {RULE("QUERY_ISSI", 0x10a, 0x10, 0x70, LIVE, hca_query_issi)},
    {RULE("SET_ISSI", 0x10b, 0x10, 0x10, HCA_ENABLED, hca_set_issi), .fields = {{0x08, 0xffff}}},
    {RULE("ACCESS_REG", 0x805, 0x20, 0x20, LIVE, hca_access_register), .fields = {{0x08, 0xffff}}},
    {RULE("NOP", 0x80d, 0x10, 0x10, HOLDING, do_nothing)},

    {CREATE("ALLOC_PD", 0x800, 0x10, HCA_PD, hca_create_plain)},
    {CREATE("ALLOC_UAR", 0x802, 0x10, HCA_UAR, hca_create_uar)},
    {CREATE("ALLOC_TRANSPORT_DOMAIN", 0x816, 0x10, HCA_DOMAIN, hca_create_plain)},
    {CREATE("CREATE_TIS", 0x912, 0xc0, HCA_TIS, hca_create_tis), .fields = {{0x44, NUMBER}}},
    {CREATE("CREATE_EQ", 0x301, 0x110, HCA_EQ, hca_create_eq), .in_tail = true,
     .fields = {{0x10, 0x00020000}, {0x1c, SIZE_AND_UAR}, {0x24, 0xfff}, {0x28, LOG_PAGE},
                {0x58, ALL}, {0x5c, ALL}}},
    {CREATE("CREATE_CQ", 0x400, 0x110, HCA_CQ, hca_create_cq), .in_tail = true,
     .fields = {{0x10, 0x00e00000}, {0x1c, SIZE_AND_UAR}, {0x24, 0xff}, {0x28, LOG_PAGE},
                {0x48, ALL}, {0x4c, ALL}}},
    {CREATE("CREATE_SQ", 0x904, 0x110, HCA_SQ, hca_create_sq), .in_tail = true,
     .fields = {{0x20, 0x10000030}, {0x28, NUMBER}, {0x40, 0xffff0000}, {0x4c, NUMBER},
                {0x50, 0xf0000000}, {0x58, NUMBER}, {0x5c, NUMBER}, {0x60, ALL}, {0x64, ALL},
                {0x70, 0x000f1f1f}}},
    {RULE("MODIFY_SQ", 0x905, 0x110, 0x10, HCA_RUNNING, hca_modify_sq),
     .fields = {{0x08, 0xf0ffffff}, {0x20, 0x00f00000}}},
    {RULE("QUERY_SQ", 0x907, 0x10, 0x110, HCA_RUNNING, hca_query_sq), .fields = {{0x08, NUMBER}}},

    {DESTROY("DEALLOC_PD", 0x801, HCA_PD, NUMBER)},
    {DESTROY("DEALLOC_UAR", 0x803, HCA_UAR, NUMBER)},
    {DESTROY("DEALLOC_TRANSPORT_DOMAIN", 0x817, HCA_DOMAIN, NUMBER)},
    {DESTROY("DESTROY_TIS", 0x914, HCA_TIS, NUMBER)},
    {DESTROY("DESTROY_EQ", 0x302, HCA_EQ, 0xff)},
    {DESTROY("DESTROY_CQ", 0x401, HCA_CQ, NUMBER)},
    {DESTROY("DESTROY_SQ", 0x906, HCA_SQ, NUMBER)},
};
/* clang-format on */

static const char *describe(enum hca_phase phase)
{
    switch (phase) {
    case HCA_DISABLED:
        return "before ENABLE_HCA";
    case HCA_ENABLED:
        return "between ENABLE_HCA and INIT_HCA";
    case HCA_RUNNING:
        return "between INIT_HCA and TEARDOWN_HCA";
    default:
        return "after TEARDOWN_HCA";
    }
}

static uint32_t defined_bits(const struct rule *rule, size_t offset)
{
    if (offset < HEADER_BYTES)
        return offset ? 0x0000ffff : 0xffff0000;
    for (size_t i = 0; i < MAX_FIELDS; i++) {
        if (rule->fields[i].offset == offset)
            return rule->fields[i].mask;
    }
    return 0;
}

static enum hca_status apply(const struct rule *rule, struct hca_command *command)
{
    enum hca_phase phase = command->model->state.phase;

    command->name = rule->name;
    command->kind = rule->kind;
    if (command->in_bytes < rule->in_bytes ||
        (command->in_bytes > rule->in_bytes && !rule->in_tail))
        return hca_refuse(command, HCA_BAD_INPUT_LENGTH, "the input length is %#x, not %#x",
                          command->in_bytes, rule->in_bytes);
    if (command->out_bytes < rule->out_bytes ||
        (command->out_bytes > rule->out_bytes && !rule->out_tail))
        return hca_refuse(command, HCA_BAD_OUTPUT_LENGTH, "the output length is %#x, not %#x",
                          command->out_bytes, rule->out_bytes);
    for (size_t offset = 0; offset < rule->in_bytes; offset += 4) {
        uint32_t reserved = hca_get(command->in, offset, 31, 0) & ~defined_bits(rule, offset);

        if (reserved)
            return hca_refuse(command, HCA_BAD_PARAMETER, "reserved bits %#x are set at %#zx",
                              reserved, offset);
    }
    if (!(rule->phases & phase))
        return hca_refuse(command, HCA_BAD_FUNCTION_STATE, "it may not come %s", describe(phase));
    return rule->handler(command);
}

enum hca_status hca_execute(struct hca_command *command)
{
    unsigned opcode = hca_get(command->in, 0x00, 31, 16);
    unsigned modifier = hca_get(command->in, 0x04, 15, 0);

    for (const struct rule *rule = rules; rule < rules + HCA_COUNT(rules); rule++) {
        if (rule->opcode == opcode && modifier >= rule->first_modifier &&
            modifier <= rule->last_modifier)
            return apply(rule, command);
    }
    command->name = "unknown command";
    return hca_refuse(command, HCA_BAD_OPCODE, "opcode %#x, modifier %#x", opcode, modifier);
}
