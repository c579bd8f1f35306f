/* The arguments on top of the file, which comes here from a made-up TFTP server. */
#include "boot/options/sources.h"

#include "drivers/efi/tftp.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/expect.h"

static const char *served;
static struct options options;
static struct message problem;

EFI_STATUS efi_tftp_read(const char *name, struct efi_path *path, void *data, size_t *bytes)
{
    if (!served)
        return EFI_NOT_FOUND;
    memcpy(path->text, name, strlen(name) + 1);
    *bytes = strlen(served);
    memcpy(data, served, *bytes);
    return EFI_SUCCESS;
}

static enum error boot_with(const char *load_options, const char *file)
{
    firmware.image.LoadOptions = (void *)load_options;
    firmware.image.LoadOptionsSize = (UINT32)strlen(load_options);
    served = file;
    options_free(&options);

    enum error error = options_read(&options, &problem);
    if (error == ERR_INVALID)
        options_blame(&options, &problem);
    return error;
}

CASE(a_kernels_arguments_give_way_to_the_file)
{
    assert_int_equal(boot_with("root=/dev/mmcblk0p2 rw rootwait console=ttyS0,115200", "seed=7"),
                     OK);
    assert_int_equal(options.tests.seed, 7);
    assert_contains(expect_log(), "ignoring the 4 words of LoadOptions");
}

CASE(no_other_arguments_do)
{
    static const char *const texts[] = {
        "dry-run",     "dryrun", "root=/dev/a dry_run", "\u2014dry-run", "root=/dev/a --list",
        "console=none"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_int_equal(boot_with(texts[i], "seed=7"), ERR_INVALID);
        assert_contains(problem.text, " (from LoadOptions)");
    }
    assert_int_equal(boot_with("root=/dev/a", NULL), ERR_INVALID);
}

CASE(a_late_usage_error_names_its_line)
{
    assert_int_equal(boot_with("", "bar=01:00.0/0\nbar=02:00.0/0\nbar=03:00.0/0"), OK);
    problem = (struct message){"--bar=02:00.0/0: no"};
    options_blame(&options, &problem);
    assert_string_equal(problem.text, "plumb.cfg, line 2: --bar=02:00.0/0: no");
}

CASE(only_a_file_may_hold_an_option_that_this_boot_does_not_use)
{
    assert_int_equal(boot_with("--console=none", NULL), ERR_INVALID);
    assert_contains(problem.text, "--console: needs --takeover");
    assert_int_equal(boot_with("", "console=none"), OK);
    assert_contains(expect_log(), "line 1: --console has no effect without --takeover");
}

FIXTURE(.setup = fake_firmware_reset);
