#include "arch/paging.h"
#include "tests/host/expect.h"

CASE(attributes_read_like_permissions_and_a_type)
{
    assert_string_equal(page_attrs_text(PAGE_EXEC | PAGE_PINNED).text, "r-x write-back");
    assert_string_equal(page_attrs_text(PAGE_USER | PAGE_USER_EXEC).text, "r-x user write-back");
    assert_string_equal(page_attrs_text(PAGE_USER | PAGE_WRITE | PAGE_WC).text,
                        "rw- user write-combining");
    assert_string_equal(page_attrs_text(PAGE_DEVICE).text, "r-- device");
    assert_string_equal(page_attrs_text(PAGE_STRICT).text, "r-- strict-device");
}

CASE(a_size_takes_the_largest_unit_that_is_exact)
{
    assert_string_equal(size_text(0).text, "0 bytes");
    assert_string_equal(size_text(2 * MIB).text, "2 MiB");
    assert_string_equal(size_text(GIB + KIB).text, "1048577 KiB");
    assert_string_equal(size_text(1024 * TIB).text, "1024 TiB");
    assert_string_equal(size_text(UINT64_MAX).text, "18446744073709551615 bytes");
}
