#include "drivers/nic/efi_snp.h"

#include <stdlib.h>
#include <string.h>

#include "arch/clock.h"
#include "drivers/console/log.h"
#include "drivers/efi/efi.h"

#define SNP_GUID ((EFI_GUID)EFI_SIMPLE_NETWORK_PROTOCOL_GUID)
#define ETHERNET_HEADER_BYTES 14
#define MAX_PATH_NODES 64
/* A driver may fail a call for one bad frame, or while the link changes. */
#define MAX_FAILURES_IN_A_ROW 256
/* iPXE remembers 32 buffers to hand back, and fails each call beyond that. */
#define MAX_BURST 16
/* Half of what iPXE's virtio ring holds. */
#define MAX_BACKLOG 64
#define BACKLOG_WAIT_US 2000000
/* For a buffer to come back: at first, and from a driver that has been seen to lose one. */
#define FIRST_RECYCLE_US 1000000
#define RECYCLE_US 10000
/* Longer than negotiation takes. */
#define MEDIA_WAIT_US 5000000

static struct snp {
    struct nic nic; /* first, so that its callbacks can cast to the port */
    struct dma_domain heap;
    EFI_HANDLE handle;
    EFI_SIMPLE_NETWORK_PROTOCOL *protocol;
    UINT32 state_before;
    bool had_stack; /* firmware's own network stack was on the port before Plumb ran */
    unsigned failures;
    bool failure_logged;
    bool link;
    struct {
        bool was_present, is_ignored;
        struct deadline deadline;
    } media;
    struct {
        uint32_t oldest; /* the frame that the deadline is for */
        struct deadline deadline;
    } recycling;
    struct {
        bool counted; /* the driver's statistics say how many frames have left */
        uint32_t first_count;
        uint32_t frames; /* an upper bound on the frames not yet sent */
        uint32_t handed_over;
        bool waiting;
        struct deadline deadline;
    } backlog;
    enum error (*step)(void);
    enum error result;
} snp;

/* The latest NIC whose drivers Plumb had firmware start. */
static const struct pci_function *connected_by_plumb;

/* Firmware's stack repeats the protocol on handles of its own, whose paths go on past the MAC. */
static bool ends_in_mac(const EFI_DEVICE_PATH *node)
{
    bool is_mac = false;

    for (unsigned i = 0; node && i < MAX_PATH_NODES; i++, node = NextDevicePathNode(node)) {
        if (IsDevicePathEndType(node))
            return is_mac;
        is_mac = DevicePathType(node) == MESSAGING_DEVICE_PATH &&
                 DevicePathSubType(node) == MSG_MAC_ADDR_DP;
    }
    return false;
}

static const EFI_DEVICE_PATH *path_of(EFI_HANDLE handle)
{
    return efi_protocol(handle, (EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID);
}

static const struct pci_function *function_of(const struct platform *platform, EFI_HANDLE port)
{
    const EFI_DEVICE_PATH *path = path_of(port);
    EFI_HANDLE handle = efi_nearest_handle(&path, (EFI_GUID)EFI_PCI_IO_PROTOCOL_GUID);

    for (size_t i = 0; handle && i < platform->function_count; i++) {
        const struct pci_function *function = &platform->functions[i];

        if (function->firmware_handle == handle && pci_is_network(function))
            return function;
    }
    return NULL;
}

static bool booted_from(const EFI_SIMPLE_NETWORK_PROTOCOL *protocol)
{
    const EFI_LOADED_IMAGE *image = efi_loaded_image();
    const EFI_DEVICE_PATH *path = image ? path_of(image->DeviceHandle) : NULL;
    const EFI_SIMPLE_NETWORK_PROTOCOL *loader =
        efi_protocol(efi_nearest_handle(&path, SNP_GUID), SNP_GUID);

    return loader && loader->Mode &&
           !memcmp(&loader->Mode->CurrentAddress, &protocol->Mode->CurrentAddress, NIC_MAC_BYTES);
}

size_t efi_snp_list(const struct platform *platform, struct snp_port *ports, size_t capacity)
{
    EFI_HANDLE *handles;
    UINTN handle_count;
    size_t count = 0;
    EFI_STATUS status =
        efi.boot->LocateHandleBuffer(ByProtocol, &SNP_GUID, NULL, &handle_count, &handles);

    if (status == EFI_NOT_FOUND || efi_check("LocateHandleBuffer", status) != OK)
        return 0;
    for (UINTN i = 0; i < handle_count && count < capacity; i++) {
        const EFI_SIMPLE_NETWORK_PROTOCOL *protocol = efi_protocol(handles[i], SNP_GUID);

        if (!protocol || !protocol->Mode || !ends_in_mac(path_of(handles[i])))
            continue;
        ports[count] = (struct snp_port){.handle = handles[i],
                                         .function = function_of(platform, handles[i]),
                                         .booted = booted_from(protocol)};
        memcpy(ports[count++].mac, &protocol->Mode->CurrentAddress, NIC_MAC_BYTES);
    }
    (void)efi_check("FreePool", efi.boot->FreePool(handles));
    return count;
}

static bool connect_drivers(EFI_HANDLE handle)
{
    EFI_STATUS status = efi.boot->ConnectController(handle, NULL, NULL, TRUE);

    return status != EFI_NOT_FOUND && efi_check("ConnectController", status) == OK;
}

bool efi_snp_connect(const struct pci_function *function)
{
    connected_by_plumb = function;
    return function->firmware_handle && connect_drivers(function->firmware_handle);
}

void efi_snp_disconnect(const struct pci_function *function)
{
    (void)efi_check("DisconnectController",
                    efi.boot->DisconnectController(function->firmware_handle, NULL, NULL));
}

static void run_outside(void *argument)
{
    (void)argument;
    snp.result = snp.step();
}

static enum error step_out(enum error (*step)(void))
{
    snp.step = step;
    cpu_call_firmware(run_outside, NULL);
    return snp.result;
}

/* Only the first failure and the fatal one are logged. */
static enum error tolerate(const char *call, EFI_STATUS status)
{
    if (!EFI_ERROR(status) || status == EFI_NOT_READY)
        return OK;
    if (++snp.failures >= MAX_FAILURES_IN_A_ROW)
        return efi_failed(call, status);
    if (!snp.failure_logged)
        (void)efi_failed(call, status);
    snp.failure_logged = true;
    return OK;
}

static bool count_sent(uint32_t *count)
{
    EFI_NETWORK_STATISTICS statistics = {.TxTotalFrames = UINT64_MAX};
    UINTN bytes = sizeof(statistics);
    EFI_STATUS status = snp.protocol->Statistics(snp.protocol, FALSE, &bytes, &statistics);

    /* A driver may lack statistics altogether, or any one counter. */
    *count = (uint32_t)statistics.TxTotalFrames;
    return !EFI_ERROR(status) && statistics.TxTotalFrames != UINT64_MAX;
}

/*
 * iPXE copies a frame and calls it sent at once, and its virtio driver corrupts the heap when given
 * more than its ring holds. Only the statistics show how far the device has come.
 */
static bool driver_is_behind(void)
{
    uint32_t count;

    if (!snp.backlog.counted || snp.backlog.frames < MAX_BACKLOG)
        return false;
    snp.backlog.counted = count_sent(&count);
    count -= snp.backlog.first_count;
    snp.backlog.frames = snp.backlog.handed_over - min_u64(count, snp.backlog.handed_over);
    if (!snp.backlog.waiting)
        snp.backlog.deadline = deadline_in_us(BACKLOG_WAIT_US);
    snp.backlog.waiting = snp.backlog.counted && snp.backlog.frames >= MAX_BACKLOG;
    /* A count that stays behind is wrong, and must not stop the network. */
    if (snp.backlog.waiting && deadline_passed(snp.backlog.deadline))
        snp.backlog.counted = false;
    return snp.backlog.waiting;
}

static void await_recycling(void)
{
    snp.recycling.oldest = snp.nic.tx.retired;
    snp.recycling.deadline = deadline_in_us(snp.nic.unconfirmed ? RECYCLE_US : FIRST_RECYCLE_US);
}

static enum error transmit_posted(void)
{
    struct nic_ring *ring = &snp.nic.tx;

    while (ring->announced != ring->posted && ring->announced - ring->retired < MAX_BURST &&
           !driver_is_behind()) {
        uint32_t slot = ring->announced % NIC_SLOTS;
        EFI_STATUS status = snp.protocol->Transmit(snp.protocol, 0, ring->bytes[slot],
                                                   nic_slot_data(ring, slot), NULL, NULL, NULL);

        if (status == EFI_NOT_READY)
            break;
        if (ring->announced++ == ring->retired)
            await_recycling();
        TRY(tolerate("Snp.Transmit", status));
        if (EFI_ERROR(status)) {
            TRY(nic_finish(&snp.nic, ring, slot, 0));
        } else {
            snp.backlog.handed_over++;
            snp.backlog.frames++;
        }
    }
    return OK;
}

static enum error collect_sent(void)
{
    struct nic_ring *ring = &snp.nic.tx;

    for (uint32_t i = ring->retired; i != ring->announced; i++) {
        UINT32 interrupts;
        void *buffer = NULL;
        EFI_STATUS status = snp.protocol->GetStatus(snp.protocol, &interrupts, &buffer);
        uintptr_t offset = (uintptr_t)buffer - (uintptr_t)ring->memory.cpu;

        if (EFI_ERROR(status) || !buffer)
            return tolerate("Snp.GetStatus", status);
        snp.failures = 0;
        /* Any other is the driver's own copy, a late one, or one that firmware's stack left. */
        if (nic_holds(ring, offset / NIC_SLOT_BYTES))
            TRY(nic_finish(&snp.nic, ring, offset / NIC_SLOT_BYTES, 0));
    }
    return OK;
}

/* Some drivers never hand a buffer back. Without a link, a sound one may hold its frames too. */
static enum error reclaim_lost(void)
{
    struct nic_ring *ring = &snp.nic.tx;

    if (!snp.link || snp.recycling.oldest != ring->retired ||
        !nic_holds(ring, ring->retired % NIC_SLOTS))
        await_recycling();
    if (!deadline_passed(snp.recycling.deadline))
        return OK;
    if (!snp.nic.unconfirmed)
        log_note("snp: the driver does not hand back what it sends, so that is taken as sent");
    for (uint32_t i = ring->retired; i != ring->announced; i++) {
        if (!nic_holds(ring, i % NIC_SLOTS))
            continue;
        snp.nic.unconfirmed++;
        TRY(nic_finish(&snp.nic, ring, i % NIC_SLOTS, 0));
    }
    return OK;
}

static enum error receive_waiting(void)
{
    struct nic_ring *ring = &snp.nic.rx;

    while (ring->announced != ring->posted) {
        uint32_t slot = ring->announced % NIC_SLOTS;
        UINTN bytes = NIC_SLOT_BYTES;
        EFI_STATUS status = snp.protocol->Receive(snp.protocol, NULL, &bytes,
                                                  nic_slot_data(ring, slot), NULL, NULL, NULL);

        if (EFI_ERROR(status))
            return tolerate("Snp.Receive", status);
        snp.failures = 0;
        ring->announced++;
        TRY(nic_finish(&snp.nic, ring, slot, bytes));
    }
    return OK;
}

/* Leaving Plumb's world costs more than a frame does, so one trip moves all that there is. */
static enum error exchange_outside(void)
{
    TRY(transmit_posted());
    TRY(collect_sent());
    TRY(reclaim_lost());
    return receive_waiting();
}

static enum error exchange(struct nic *nic)
{
    (void)nic;
    return step_out(exchange_outside);
}

static enum error read_link_outside(void)
{
    const EFI_SIMPLE_NETWORK_MODE *mode = snp.protocol->Mode;
    UINT32 interrupts;

    /* This call should refresh MediaPresent, but some drivers set it only as they start. */
    TRY(tolerate("Snp.GetStatus", snp.protocol->GetStatus(snp.protocol, &interrupts, NULL)));
    snp.media.was_present |= mode->MediaPresent;
    if (mode->MediaPresentSupported && !snp.media.was_present && !snp.media.is_ignored &&
        (snp.nic.rx.announced || deadline_passed(snp.media.deadline))) {
        log_note("snp: the driver has reported no link since it started; trying all the same");
        snp.media.is_ignored = true;
    }
    snp.link = !mode->MediaPresentSupported || mode->MediaPresent ||
               (snp.media.is_ignored && !snp.media.was_present);
    return OK;
}

static enum error read_link(struct nic *nic, bool *up)
{
    enum error error = step_out(read_link_outside);

    (void)nic;
    *up = snp.link;
    return error;
}

static enum error restore_state(void)
{
    EFI_SIMPLE_NETWORK_PROTOCOL *protocol = snp.protocol;

    /* Shuts down even a port that firmware had initialized, so that it drops Plumb's buffers. */
    if (protocol->Mode->State == EfiSimpleNetworkInitialized)
        TRY(efi_check("Snp.Shutdown", protocol->Shutdown(protocol)));
    TRY(nic_free(&snp.nic));
    if (snp.state_before == EfiSimpleNetworkInitialized)
        return efi_check("Snp.Initialize", protocol->Initialize(protocol, 0, 0));
    if (snp.state_before == EfiSimpleNetworkStopped && protocol->Mode->State != snp.state_before)
        return efi_check("Snp.Stop", protocol->Stop(protocol));
    return OK;
}

static enum error stop_outside(void)
{
    enum error error = restore_state();

    TRY(efi_check("CloseProtocol",
                  efi.boot->CloseProtocol(snp.handle, &SNP_GUID, efi.image, NULL)));
    /* Only if need be: edk2's stack loses memory each time that it stops and starts. */
    if (snp.had_stack)
        (void)connect_drivers(snp.handle);
    return error;
}

static enum error stop(struct nic *nic)
{
    (void)nic;
    return step_out(stop_outside);
}

/* A driver that refuses every filter may still pass frames, and one without filters passes all. */
static void set_filters(void)
{
    const UINT32 wanted = EFI_SIMPLE_NETWORK_RECEIVE_UNICAST | EFI_SIMPLE_NETWORK_RECEIVE_BROADCAST;
    UINT32 possible = snp.protocol->Mode->ReceiveFilterMask;
    UINT32 wider = possible & (wanted | EFI_SIMPLE_NETWORK_RECEIVE_PROMISCUOUS);
    UINT32 filters = (possible & wanted) == wanted ? wanted : wider;
    EFI_STATUS status = snp.protocol->ReceiveFilters(snp.protocol, filters, 0, FALSE, 0, NULL);

    if (EFI_ERROR(status) && filters != wider)
        status = snp.protocol->ReceiveFilters(snp.protocol, wider, 0, FALSE, 0, NULL);
    if (status != EFI_UNSUPPORTED)
        (void)efi_check("Snp.ReceiveFilters", status);
}

static enum error start(void)
{
    EFI_SIMPLE_NETWORK_PROTOCOL *protocol = snp.protocol;
    const EFI_SIMPLE_NETWORK_MODE *mode = protocol->Mode;

    if (mode->State == EfiSimpleNetworkStopped)
        TRY(efi_check("Snp.Start", protocol->Start(protocol)));
    if (mode->State == EfiSimpleNetworkStarted)
        TRY(efi_check("Snp.Initialize", protocol->Initialize(protocol, 0, 0)));
    if (mode->HwAddressSize != NIC_MAC_BYTES || mode->MediaHeaderSize != ETHERNET_HEADER_BYTES) {
        log_note("snp: the port is not Ethernet: its addresses have %u bytes", mode->HwAddressSize);
        return ERR_UNSUPPORTED;
    }
    set_filters();
    snp.media.deadline = deadline_in_us(MEDIA_WAIT_US);
    memcpy(snp.nic.mac, &mode->CurrentAddress, NIC_MAC_BYTES);
    snp.backlog.counted = count_sent(&snp.backlog.first_count);
    return nic_allocate(&snp.nic);
}

/* True if firmware will not say. */
static bool is_open_by_driver(EFI_HANDLE handle)
{
    EFI_OPEN_PROTOCOL_INFORMATION_ENTRY *users = NULL;
    UINTN count;
    bool found = false;

    if (efi_check("OpenProtocolInformation",
                  efi.boot->OpenProtocolInformation(handle, &SNP_GUID, &users, &count)) != OK)
        return true;
    for (UINTN i = 0; i < count; i++)
        found |= (users[i].Attributes & EFI_OPEN_PROTOCOL_BY_DRIVER) != 0;
    if (users)
        (void)efi_check("FreePool", efi.boot->FreePool(users));
    return found;
}

static enum error open_outside(void)
{
    snp.had_stack = snp.had_stack && is_open_by_driver(snp.handle);
    /* Opens the port exclusively, or firmware's stack would take some of the received frames. */
    TRY(efi_check("OpenProtocol",
                  efi.boot->OpenProtocol(snp.handle, &SNP_GUID, (void **)&snp.protocol, efi.image,
                                         NULL, EFI_OPEN_PROTOCOL_EXCLUSIVE)));
    snp.state_before = snp.protocol->Mode->State;

    enum error error = start();
    if (error != OK)
        TRY(stop_outside());
    return error;
}

/* Firmware's driver does the DMA, so any memory will do. */
static enum error heap_alloc(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                             struct dma_buffer *buffer)
{
    (void)domain;
    (void)alignment;
    *buffer = (struct dma_buffer){.cpu = malloc(bytes), .bytes = bytes};
    return buffer->cpu ? OK : ERR_NO_MEMORY;
}

static enum error heap_free(struct dma_domain *domain, const struct dma_buffer *buffer)
{
    (void)domain;
    free(buffer->cpu);
    return OK;
}

enum error efi_snp_open(const struct snp_port *port, struct nic **nic)
{
    snp = (struct snp){
        .nic = {.driver = "snp",
                .dma = &snp.heap,
                .exchange = exchange,
                .read_link = read_link,
                .stop = stop},
        .heap = {.alloc = heap_alloc, .free = heap_free, .address_bits = 64},
        .handle = port->handle,
        .had_stack = !port->function || port->function != connected_by_plumb,
    };
    *nic = &snp.nic;
    return step_out(open_outside);
}
