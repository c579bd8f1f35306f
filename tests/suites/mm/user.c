/* The border between privileged and unprivileged code, by real accesses from both sides. */
#include "tests/harness/user.h"
#include "arch/image.h"
#include "arch/mmu.h"
#include "tests/suites/pages.h"

static uint64_t read_word(void *address)
{
    return *(volatile uint64_t *)address;
}

static uint64_t write_word(void *address)
{
    *(volatile uint64_t *)address = (uintptr_t)address;
    return 0;
}

static uint64_t call_address(void *address)
{
    ((void (*)(void))address)();
    return 0;
}

static void expect_user_refused(const struct test_user *user, vaddr_t address,
                                enum fault_access access)
{
    user_function *const attempts[] = {
        [ACCESS_READ] = read_word, [ACCESS_WRITE] = write_word, [ACCESS_EXECUTE] = call_address};
    struct fault fault = {0};
    uint64_t result;
    enum error error =
        user_call(&user->unwind, attempts[access], vaddr_pointer(address), &result, &fault);

    if (error != OK && error != ERR_FAULT)
        cpu_throw(error);
    check_fault(error, &fault, (struct fault){.kind = FAULT_FORBIDDEN, access, address});
}

static void check_page(const struct test_user *user, struct test_page *page)
{
    void *pointer = vaddr_pointer(page->alias);

    expect_user_refused(user, page->alias, ACCESS_READ);
    expect_user_refused(user, page->alias, ACCESS_WRITE);

    test_page_protect(page, PAGE_USER | PAGE_WRITE);
    test_user_call(user, write_word, pointer);
    CHECK_EQ(*page->owned, page->alias.value);
    mmu_write_empty_function((void *)page->owned);
    expect_user_refused(user, page->alias, ACCESS_EXECUTE);
    if (user_access_is_prevented()) {
        expect_fault(page->alias, ACCESS_READ, FAULT_FORBIDDEN);
        expect_fault(page->alias, ACCESS_WRITE, FAULT_FORBIDDEN);
    }

    test_page_protect(page, PAGE_USER | PAGE_USER_EXEC);
    test_user_call(user, call_address, pointer);
    CHECK_EQ(test_user_call(user, read_word, pointer), *page->owned);
    expect_user_refused(user, page->alias, ACCESS_WRITE);
    if (user_execution_is_prevented())
        expect_fault(page->alias, ACCESS_EXECUTE, FAULT_FORBIDDEN);

    test_page_protect(page, PAGE_EXEC);
    expect_user_refused(user, page->alias, ACCESS_EXECUTE);
}

TEST(mm_user, "mm.user", TEST_PER_FORMAT)
{
    const struct test_user *user = test_user_create(0);
    struct test_page page;

    if (!user_execution_is_prevented())
        log_note("this CPU cannot keep privileged code from executing unprivileged pages");
    if (!user_access_is_prevented())
        log_note("this CPU cannot keep privileged code from accessing unprivileged pages");
    expect_user_refused(user, vaddr_of(image_rodata_start), ACCESS_READ);
    FOR_EACH_PAGE_SIZE (bytes) {
        if (test_page_map(&page, bytes, PAGE_RAM | PAGE_WRITE))
            check_page(user, &page);
    }
}
