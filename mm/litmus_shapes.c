#include "mm/litmus_shapes.h"

/* clang-format off */
#define STORE(cell, value) {false, LITMUS_##cell, value}
#define LOAD(cell, value) {true, LITMUS_##cell, value}
/* clang-format on */

const struct litmus_shape litmus_mp = {
    "message passing: a CPU saw the flag, but not the data that was stored before it", 2,
    .threads = {{STORE(X, 1), STORE(Y, 1)}, {LOAD(Y, 1), LOAD(X, 0)}}};

const struct litmus_shape litmus_sb = {
    "store buffering: two CPUs stored and then loaded, and each missed the other's store", 2,
    .threads = {{STORE(X, 1), LOAD(Y, 0)}, {STORE(Y, 1), LOAD(X, 0)}}};

const struct litmus_shape litmus_lb = {
    "load buffering: two CPUs loaded and then stored, and each saw the other's store", 2,
    .threads = {{LOAD(X, 1), STORE(Y, 1)}, {LOAD(Y, 1), STORE(X, 1)}}};

const struct litmus_shape litmus_r = {
    "a CPU overwrote another's second store, and then missed its first", 2,
    .threads = {{STORE(X, 1), STORE(Y, 1)}, {STORE(Y, 2), LOAD(X, 0)}}, .final = {[LITMUS_Y] = 2}};

const struct litmus_shape litmus_s = {
    "a CPU saw another's second store, and its own next store was overwritten by the first", 2,
    .threads = {{STORE(X, 2), STORE(Y, 1)}, {LOAD(Y, 1), STORE(X, 1)}}, .final = {[LITMUS_X] = 2}};

const struct litmus_shape litmus_2w2w = {
    "two CPUs stored to two places in opposite orders, and both first stores won", 2,
    .threads = {{STORE(X, 2), STORE(Y, 1)}, {STORE(Y, 2), STORE(X, 1)}}, .final = {2, 2}};

const struct litmus_shape litmus_corr = {
    "coherence: a CPU loaded a new value, and then the old one from the same place", 2,
    .threads = {{STORE(X, 1), STORE(SPARE, 1)}, {LOAD(X, 1), LOAD(X, 0)}}};

const struct litmus_shape litmus_wrc = {
    "causality: a CPU saw a store and passed word on, but a third CPU then missed that store", 3,
    .threads = {
        {STORE(X, 1), STORE(SPARE, 1)}, {LOAD(X, 1), STORE(Y, 1)}, {LOAD(Y, 1), LOAD(X, 0)}}};

const struct litmus_shape litmus_iriw = {"two CPUs saw two independent stores in opposite orders",
                                         4,
                                         .threads = {{STORE(X, 1), STORE(SPARE, 1)},
                                                     {STORE(Y, 1), STORE(SPARE, 1)},
                                                     {LOAD(X, 1), LOAD(Y, 0)},
                                                     {LOAD(Y, 1), LOAD(X, 0)}}};

static enum access_pair pair_of(const struct litmus_access accesses[2])
{
    return (enum access_pair)(2 * accesses[0].is_load + accesses[1].is_load);
}

/* Accesses to one place stay in order by themselves. */
static bool needs_order(const struct litmus_access accesses[2])
{
    return accesses[1].cell != LITMUS_SPARE && accesses[0].cell != accesses[1].cell;
}

pair_function *litmus_code(const struct litmus_shape *shape, unsigned thread,
                           const struct ordering *ordering)
{
    const struct litmus_access *accesses = shape->threads[thread];

    return (needs_order(accesses) ? ordering : &ordering_plain)->pairs[pair_of(accesses)];
}

/*
 * On both architectures a store reaches all other CPUs at once. Each outcome is a cycle, which is
 * therefore forbidden exactly when every CPU keeps its two accesses in order.
 */
bool litmus_is_forbidden(const struct litmus_shape *shape, const struct ordering *ordering)
{
    for (unsigned i = 0; i < shape->thread_count; i++) {
        if (needs_order(shape->threads[i]) &&
            !(ordering->ordered_pairs & BIT(pair_of(shape->threads[i]))))
            return false;
    }
    return true;
}
