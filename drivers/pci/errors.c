/* PCI Express Base Specification 5.0: 7.5.1.1.4, 7.5.1.3.7, 7.5.3.5 and 7.8.4. */
#include "drivers/pci/errors.h"

#include <inttypes.h>
#include <string.h>

#include "drivers/pci/express.h"

#define STATUS_DWORD 0x04
#define SECONDARY_STATUS_DWORD 0x1c
#define CARDBUS_SECONDARY_STATUS_DWORD 0x14
#define DEVICE_STATUS_DWORD 0x08

#define AER_UNCORRECTABLE 0x04
#define AER_UNCORRECTABLE_MASK 0x08
#define AER_SEVERITY 0x0c
#define AER_CORRECTABLE 0x10
#define AER_CORRECTABLE_MASK 0x14
#define AER_CONTROL 0x18
#define AER_HEADER_LOG 0x1c
#define AER_BYTES 0x2c
#define AER_ROOT_STATUS 0x30

/* Leaves room in a line for the words around it. */
#define SUMMARY_BYTES (MESSAGE_BYTES - 128)

static const char *const status_names[32] = {
    [8] = "master-data-parity",     [11] = "signaled-target-abort", [12] = "received-target-abort",
    [13] = "received-master-abort", [14] = "system-error",          [15] = "parity",
};

static const char *const device_names[32] = {"correctable", "non-fatal", "fatal",
                                             "unsupported-request"};

static const char *const uncorrectable_names[32] = {
    [4] = "data-link-protocol",
    [5] = "surprise-down",
    [12] = "poisoned-tlp",
    [13] = "flow-control",
    [14] = "completion-timeout",
    [15] = "completer-abort",
    [16] = "unexpected-completion",
    [17] = "receiver-overflow",
    [18] = "malformed-tlp",
    [19] = "ecrc",
    [20] = "unsupported-request",
    [21] = "acs-violation",
    [22] = "internal",
    [23] = "multicast-blocked",
    [24] = "atomic-blocked",
    [25] = "prefix-blocked",
    [26] = "poisoned-blocked",
};

static const char *const correctable_names[32] = {
    [0] = "receiver",        [6] = "bad-tlp",
    [7] = "bad-dllp",        [8] = "replay-rollover",
    [12] = "replay-timeout", [13] = "advisory-non-fatal",
    [14] = "internal",       [15] = "header-log-overflow",
};

static const char *const root_names[32] = {
    "correctable",   "multiple-correctable",
    "uncorrectable", "multiple-uncorrectable",
    "first-fatal",   "non-fatal",
    "fatal",
};

#define STATUS_ERRORS (BIT(8) | BITS(15, 11))

static const struct {
    const char *name;
    const char *const *bit_names;
    unsigned shift; /* of the register in its dword */
    uint32_t errors;
    uint32_t from_probing; /* an Unsupported Request is advisory, so it counts as correctable */
} registers[PCI_ERROR_REGISTERS] = {
    [PCI_ERRORS_STATUS] = {"status", status_names, 16, STATUS_ERRORS, BIT(13)},
    [PCI_ERRORS_SECONDARY] = {"secondary", status_names, 16, STATUS_ERRORS, BIT(13)},
    [PCI_ERRORS_DEVICE] = {"device", device_names, 16, BITS(3, 0), BIT(0) | BIT(3)},
    /* Bit 0 is undefined, and software must ignore it. */
    [PCI_ERRORS_UNCORRECTABLE] = {"uncorrectable", uncorrectable_names, 0, BITS(31, 1), BIT(20)},
    [PCI_ERRORS_CORRECTABLE] = {"correctable", correctable_names, 0, BITS(31, 0), BIT(13)},
    [PCI_ERRORS_ROOT] = {"root", root_names, 0, BITS(6, 0), 0},
};

static enum error find_aer(const struct pci_function *function, uint16_t *offset)
{
    *offset = pci_extended_capability_find(function, PCI_EXTENDED_AER);
    if (!*offset)
        return ERR_NOT_FOUND;
    return pci_capability_fits(function, *offset, AER_BYTES) ? OK : ERR_MALFORMED;
}

struct pci_error_layout pci_error_layout(const struct pci_function *function)
{
    struct pci_error_layout layout = {.offsets[PCI_ERRORS_STATUS] = STATUS_DWORD};
    struct pci_express express;
    uint16_t aer;

    if (function->header_type == PCI_HEADER_BRIDGE)
        layout.offsets[PCI_ERRORS_SECONDARY] = SECONDARY_STATUS_DWORD;
    if (function->header_type == PCI_HEADER_CARDBUS)
        layout.offsets[PCI_ERRORS_SECONDARY] = CARDBUS_SECONDARY_STATUS_DWORD;
    if (pci_express_read(function, &express) != OK)
        return layout;
    layout.offsets[PCI_ERRORS_DEVICE] = express.offset + DEVICE_STATUS_DWORD;
    if (find_aer(function, &aer) != OK)
        return layout;
    layout.offsets[PCI_ERRORS_UNCORRECTABLE] = aer + AER_UNCORRECTABLE;
    layout.offsets[PCI_ERRORS_CORRECTABLE] = aer + AER_CORRECTABLE;
    if ((express.type == PCI_PORT_ROOT || express.type == PCI_PORT_EVENT_COLLECTOR) &&
        pci_capability_fits(function, aer, AER_ROOT_STATUS + 4))
        layout.offsets[PCI_ERRORS_ROOT] = aer + AER_ROOT_STATUS;
    return layout;
}

uint32_t pci_error_bits(enum pci_error_register which, uint32_t dword)
{
    return dword >> registers[which].shift & registers[which].errors;
}

struct pci_errors pci_errors_logged(const struct pci_function *function)
{
    struct pci_error_layout layout = pci_error_layout(function);
    struct pci_errors errors = {0};

    for (unsigned i = 0; i < PCI_ERROR_REGISTERS; i++) {
        if (layout.offsets[i])
            errors.bits[i] = pci_error_bits(i, pci_config_u32(function, layout.offsets[i]));
    }
    return errors;
}

bool pci_errors_any(const struct pci_errors *errors)
{
    uint32_t all = 0;

    for (unsigned i = 0; i < PCI_ERROR_REGISTERS; i++)
        all |= errors->bits[i];
    return all != 0;
}

bool pci_errors_from_probing(const struct pci_errors *errors)
{
    for (unsigned i = 0; i < PCI_ERROR_REGISTERS; i++) {
        if (errors->bits[i] & ~registers[i].from_probing)
            return false;
    }
    /* Device Status alone cannot tell probing from a bad packet: both set "correctable". */
    return errors->bits[PCI_ERRORS_DEVICE] != BIT(0) || errors->bits[PCI_ERRORS_CORRECTABLE];
}

bool pci_errors_are_benign(const struct pci_errors *errors, uint32_t uncorrectable_mask)
{
    const uint32_t *bits = errors->bits;
    uint32_t uncorrectable = bits[PCI_ERRORS_UNCORRECTABLE];
    /* Device Status logs an uncorrectable error even if it is masked. */
    uint32_t explained = uncorrectable ? BITS(3, 0) : BIT(0);

    return !bits[PCI_ERRORS_STATUS] && !bits[PCI_ERRORS_SECONDARY] &&
           !(uncorrectable & ~uncorrectable_mask) && !(bits[PCI_ERRORS_DEVICE] & ~explained) &&
           !(bits[PCI_ERRORS_ROOT] & ~BITS(1, 0));
}

void pci_errors_describe(const struct pci_errors *errors, struct message *text)
{
    for (unsigned i = 0; i < PCI_ERROR_REGISTERS; i++) {
        const char *separator = "=";

        if (errors->bits[i])
            message_add(text, " %s", registers[i].name);
        for (unsigned bit = 0; bit < 32; bit++) {
            if (!(errors->bits[i] & BIT(bit)))
                continue;
            if (registers[i].bit_names[bit])
                message_add(text, "%s%s", separator, registers[i].bit_names[bit]);
            else
                message_add(text, "%sbit%u", separator, bit);
            separator = ",";
        }
    }
}

void pci_errors_summarise(const struct pci_errors *errors, struct message *text)
{
    struct message names = {0};

    pci_errors_describe(errors, &names);
    if (strlen(names.text) <= SUMMARY_BYTES) {
        message_add(text, "%s", names.text);
        return;
    }
    for (unsigned i = 0; i < PCI_ERROR_REGISTERS; i++) {
        if (errors->bits[i])
            message_add(text, " %s=0x%" PRIx32, registers[i].name, errors->bits[i]);
    }
}

enum error pci_aer_read(const struct pci_function *function, struct pci_aer *aer)
{
    uint16_t offset;

    TRY(find_aer(function, &offset));

    /* The log is valid while the error that the First Error Pointer names is still set. */
    uint64_t first = bit_field(pci_config_u32(function, offset + AER_CONTROL), 4, 0);
    uint32_t status = pci_config_u32(function, offset + AER_UNCORRECTABLE);
    *aer = (struct pci_aer){
        .uncorrectable_mask = pci_config_u32(function, offset + AER_UNCORRECTABLE_MASK),
        .fatal = pci_config_u32(function, offset + AER_SEVERITY),
        .correctable_mask = pci_config_u32(function, offset + AER_CORRECTABLE_MASK),
        .has_header = pci_error_bits(PCI_ERRORS_UNCORRECTABLE, status) & BIT(first),
    };
    for (size_t i = 0; i < COUNT_OF(aer->header); i++)
        aer->header[i] = pci_config_u32(function, offset + AER_HEADER_LOG + 4 * i);
    return OK;
}
