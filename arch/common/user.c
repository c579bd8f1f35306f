#include "arch/common/user.h"

#include "arch/common/trap.h"
#include "arch/image.h"

#define MAX_USER_DEPTH 32

struct call {
    const struct unwind_user *user;
    user_function *function;
    void *argument;
};

static uintptr_t at_alias(uintptr_t alias_start, uintptr_t code)
{
    return alias_start + (code - (uintptr_t)image_text_start);
}

struct unwind_user user_describe(struct stack stack, vaddr_t text_alias, unwind_reader *read)
{
    return (struct unwind_user){
        .stack = stack,
        .alias_start = text_alias.value,
        .exit_address = at_alias(text_alias.value, (uintptr_t)user_exit),
        .read = read,
        .max_depth = MAX_USER_DEPTH,
    };
}

static void descend(void *argument)
{
    const struct call *call = argument;
    const struct unwind_user *user = call->user;
    struct cpu *cpu = cpu_self();

    cpu->user = user;
    cpu->user_call_fp = (uintptr_t)__builtin_frame_address(0);
    user_enter(call->argument, at_alias(user->alias_start, (uintptr_t)call->function),
               user->stack.high, at_alias(user->alias_start, (uintptr_t)user_start));
}

enum error user_call(const struct unwind_user *user, user_function *function, void *argument,
                     uint64_t *result, struct fault *expected)
{
    struct call call = {user, function, argument};
    uint64_t irq_state = cpu_irq_state();
    enum error error = expected ? cpu_probe(descend, &call, expected) : cpu_try(descend, &call);

    cpu_irq_restore(irq_state);
    if (error == OK)
        *result = cpu_self()->user_result;
    return error;
}

void user_finish(const struct trap *trap, uint64_t result)
{
    cpu_self()->user_result = result;
    trap_conclude(trap);
}

struct read {
    vaddr_t address;
    uint64_t value;
};

static void read_word(void *argument)
{
    struct read *read = argument;

    read->value = user_load(read->address);
}

bool user_read64(vaddr_t address, uint64_t *value)
{
    struct read read = {.address = address};
    struct fault fault;

    if (cpu_probe(read_word, &read, &fault) != OK)
        return false;
    *value = read.value;
    return true;
}
