#include "tests/harness/user.h"

#include <string.h>

#include "arch/image.h"
#include "arch/mmu.h"
#include "tests/harness/test.h"

#define STACK_BYTES (64 * KIB)

static _Atomic uint64_t words_read;

/* x86-64 has no unprivileged load, so the tables are asked whose page it is. */
static bool read_stack(uintptr_t address, void *out, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += sizeof(uint64_t)) {
        vaddr_t place = vaddr(address + offset);
        uint64_t word;

        if (!(mm_lookup(test_space(), place).attrs & PAGE_USER))
            return false;
        words_read++;
        if (!user_read64(place, &word))
            return false;
        memcpy((char *)out + offset, &word, sizeof(word));
    }
    return true;
}

uint64_t test_user_words_read(void)
{
    return words_read;
}

static vaddr_t map_for_user(const void *frames, uint64_t bytes, uint64_t alignment,
                            page_attrs permissions)
{
    struct mm_mapping mapping = {test_reserve(bytes, alignment), identity_paddr(frames), bytes,
                                 PAGE_RAM | PAGE_USER | permissions, 0};

    REQUIRE_OK(mm_map(test_space(), &mapping));
    return mapping.start;
}

/* The image has no huge page to itself, so a copy of its text goes into one. */
static vaddr_t map_text(uint64_t page_bytes)
{
    uint64_t text_bytes = (uint64_t)(image_text_end - image_text_start);

    if (!page_bytes)
        return map_for_user(image_text_start, text_bytes, 0, PAGE_USER_EXEC);

    uint64_t bytes = align_up(text_bytes, page_bytes);
    void *copy = memcpy(test_alloc(bytes, page_bytes), image_text_start, text_bytes);

    mmu_publish_code(vaddr_of(copy), text_bytes);
    return map_for_user(copy, bytes, page_bytes, PAGE_USER_EXEC);
}

struct test_user *test_user_create(uint64_t text_page_bytes)
{
    if (user_unavailable())
        test_skip("%s", user_unavailable());

    struct test_user *user = test_alloc(sizeof(*user), 0);
    uint64_t page_bytes = test_page_bytes();
    vaddr_t stack = map_for_user(test_alloc(STACK_BYTES, page_bytes), STACK_BYTES, 0, PAGE_WRITE);

    user->unwind = user_describe((struct stack){stack.value, stack.value + STACK_BYTES},
                                 map_text(text_page_bytes), read_stack);
    user->shared = test_alloc(page_bytes, page_bytes);
    user->shared_for_user = vaddr_pointer(map_for_user(user->shared, page_bytes, 0, PAGE_WRITE));
    return user;
}

uint64_t test_user_call(const struct test_user *user, user_function *function, void *argument)
{
    uint64_t result = 0;
    enum error error = user_call(&user->unwind, function, argument, &result, NULL);

    if (error != OK)
        cpu_throw(error);
    return result;
}
