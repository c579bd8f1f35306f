#include "boot/network.h"

#include <string.h>

#include "arch/clock.h"
#include "arch/random.h"
#include "boot/nic_choice.h"
#include "drivers/console/log.h"
#include "drivers/net/net.h"
#include "drivers/platform/efi.h"

static struct nic_choice choice;
static bool chosen;
static uint64_t entropy;

/* The counter alone can repeat from one boot to the next. */
static uint64_t gather_entropy(void)
{
    EFI_TIME now = {0};
    uint64_t date;

    (void)efi_check("GetTime", efi.system->RuntimeServices->GetTime(&now, NULL));
    memcpy(&date, &now, sizeof(date));
    return random_mix(date) + now.Nanosecond + clock_ticks();
}

enum error network_prepare(struct setup *setup)
{
    const struct options *options = &setup->options;
    struct message refusal = {0};

    if (!options->net.enabled || options->takeover)
        return OK;

    enum error error = nic_choose(options, &setup->platform, &setup->uart, NULL, &choice, &refusal);
    if (error == ERR_DENIED) {
        setup->problem = refusal;
        setup->usage_error = true;
        return ERR_INVALID;
    }
    chosen = error == OK;
    entropy = gather_entropy();
    return OK;
}

void network_start(struct setup *setup)
{
    struct nic *nic;

    if (!chosen || setup->options.tests.dry_run || efi_snp_open(&choice.port, &nic) != OK)
        return;
    net_open(nic, &setup->options.net, entropy, cpu_pause);
    net_wait_until_up();
}

void network_stop(void)
{
    net_close();
}
