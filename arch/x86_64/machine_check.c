#include "arch/x86_64/machine_check.h"

#include "arch/x86_64/features.h"
#include "arch/x86_64/registers.h"

#define MSR_CAPABILITIES 0x179
#define MSR_GLOBAL_STATUS 0x17a

/* A bank's address register follows its status. */
#define MSR_BANK_STATUS(bank) (0x401 + 4 * (bank))
#define MSR_SCALABLE_BANK_STATUS(bank) (0xc0002001 + 16 * (bank))
#define MAX_BANKS 32 /* without scalable MSRs */

#define BANK_VALID BIT(63)
#define BANK_HAS_ADDRESS BIT(58)

bool machine_check_register(size_t index, struct trap_register *result)
{
    bool scalable = x86_features.scalable_banks;
    uint32_t banks = bit_field(read_msr(MSR_CAPABILITIES), 7, 0);

    for (uint32_t bank = 0; bank < banks && (scalable || bank < MAX_BANKS); bank++) {
        uint32_t msr = scalable ? MSR_SCALABLE_BANK_STATUS(bank) : MSR_BANK_STATUS(bank);
        uint64_t status = read_msr(msr);

        if (!(status & BANK_VALID))
            continue;

        const struct trap_register registers[] = {
            {"bank", bank},
            {"status", status},
            {"addr", status & BANK_HAS_ADDRESS ? read_msr(msr + 1) : 0},
        };
        if (index < COUNT_OF(registers)) {
            *result = registers[index];
            return true;
        }
        index -= COUNT_OF(registers);
    }
    return false;
}

void machine_check_end(void)
{
    write_msr(MSR_GLOBAL_STATUS, 0);
}
