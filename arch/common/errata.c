#include "arch/errata.h"

#include <stdatomic.h>

#define REPEAT_TLBI "Plumb repeats each broadcast invalidation"

static const struct erratum_text texts[ERRATUM_COUNT] = {
    [ERRATUM_LATE_STORE] = {"late-store",
                            "a store can land after its page's invalidation has completed "
                            "(CVE-2025-10263)",
                            REPEAT_TLBI},
    [ERRATUM_LATE_ACCESS] = {"late-access",
                             "an access can outlive its page's invalidation (Arm 1286807, 2441007, "
                             "2441009; Qualcomm 1009)",
                             REPEAT_TLBI},
    [ERRATUM_DEVICE_LOAD_PASSES] = {"device-load-order",
                                    "a Device load can pass an earlier store (T410-OLY-1027)",
                                    "Plumb puts DMB OSH before each read of a register"},
    [ERRATUM_DEVICE_LOAD_DEADLOCK] = {"device-load-deadlock",
                                      "Device loads can deadlock (Arm 832075)",
                                      "Plumb reads registers with load-acquire"},
    [ERRATUM_PAR_DEADLOCK] = {"par-deadlock",
                              "a Device load near a read of PAR_EL1 can deadlock (Arm 1508412)",
                              "Plumb puts DMB SY around that read, and firmware must do the rest"},
    [ERRATUM_DIRTY_UPDATE] = {"dirty-update",
                              "hardware updates dirty bits wrongly (Arm 1024718, 2051678)",
                              "Plumb leaves TCR.HD clear"},
    [ERRATUM_EXECUTE_SYNDROME] = {"execute-syndrome",
                                  "a fault can be misdescribed after a live page loses its right "
                                  "to execute (Arm 2645198)",
                                  "Plumb's own code never loses that right"},
    [ERRATUM_ASID_SWITCH] = {"asid-switch",
                             "a change of ASID can corrupt the TLB or the instruction cache "
                             "(Qualcomm 1003, Cavium 27456)",
                             "Plumb uses ASID 0 only"},
    [ERRATUM_INVLPG_GLOBAL] = {"invlpg-global",
                               "INVLPG can miss global entries while PCIDs are on (Intel ADL063, "
                               "RPL042), until the microcode is updated",
                               "Plumb leaves PCIDs off"},
    [ERRATUM_PAGE_RESIZE] = {"page-resize",
                             "TLB entries of two sizes for one address can cause a machine check "
                             "(CVE-2018-12207, AMD 383)",
                             "Plumb breaks an entry before it changes a page's size"},
    [ERRATUM_STRAY_USAGE] = {"stray-usage",
                             "accessed and dirty bits can be set in an entry that was just cleared "
                             "(Xeon Phi x200)",
                             "Plumb does not race the clearing of an entry"},
};

static _Atomic erratum_set present;

struct erratum_text erratum_text(enum erratum erratum)
{
    return texts[erratum];
}

bool erratum_is_present(enum erratum erratum)
{
    /* A CPU records its errata before it reports that it is online, which orders the two. */
    return atomic_load_explicit(&present, memory_order_relaxed) & BIT(erratum);
}

void errata_record(erratum_set errata)
{
    present |= errata;
}
