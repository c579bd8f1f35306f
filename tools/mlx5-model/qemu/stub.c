/*
 * The gdb remote protocol. Replies are not acknowledged: the next request does that, and a stray
 * byte would stop a running machine.
 */
#include "tools/mlx5-model/qemu/stub.h"

#include "tools/mlx5-model/qemu/guest.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#define PACKET_BYTES 8192
#define DOCUMENT_BYTES (256 * 1024)
#define MAX_REGISTERS 2048
#define NAME_BYTES 48

static int connection = -1;
static char reply[PACKET_BYTES];
static char register_names[MAX_REGISTERS][NAME_BYTES];

static void send_bytes(const char *text)
{
    if (send(connection, text, strlen(text), MSG_NOSIGNAL) != (ssize_t)strlen(text))
        guest_fail("writing to the gdb stub: %s", strerror(errno));
}

static char next_byte(void)
{
    static char buffer[PACKET_BYTES];
    static ssize_t used, filled;

    while (used >= filled) {
        used = 0;
        filled = recv(connection, buffer, sizeof(buffer), 0);
        if (!filled || (filled < 0 && errno != EINTR))
            guest_fail("the gdb stub closed, or said nothing for %d s", STUB_DEADLINE_SECONDS);
    }
    return buffer[used++];
}

static const char *receive(void)
{
    size_t length = 0;

    while (next_byte() != '$')
        ;
    for (char byte; (byte = next_byte()) != '#';) {
        if (length + 1 == sizeof(reply))
            guest_fail("a reply of the gdb stub is too long");
        reply[length++] = byte == '}' ? next_byte() ^ 0x20 : byte;
    }
    reply[length] = '\0';
    return reply;
}

static void send_packet(const char *body)
{
    char packet[PACKET_BYTES];
    uint8_t sum = 0;

    for (const char *at = body; *at; at++)
        sum += *at;
    snprintf(packet, sizeof(packet), "$%s#%02x", body, sum);
    send_bytes(packet);
}

__attribute__((format(printf, 1, 2))) static const char *ask(const char *format, ...)
{
    char body[256];
    va_list list;

    va_start(list, format);
    vsnprintf(body, sizeof(body), format, list);
    va_end(list);
    send_packet(body);
    if (!*receive() || reply[0] == 'E')
        guest_fail("the gdb stub answered \"%s\" to %s", reply, body);
    return reply;
}

static uint8_t hex_byte(const char *hex)
{
    return strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
}

/* The description of x86-64 has registers inside a comment. */
static void blank_comments(char *text)
{
    for (char *end; (text = strstr(text, "<!--")) && (end = strstr(text, "-->"));)
        memset(text, ' ', end - text);
}

static void read_document(const char *name, char *text)
{
    size_t length = 0;

    do {
        ask("qXfer:features:read:%s:%zx,7d0", name, length);
        length += snprintf(text + length, DOCUMENT_BYTES - length, "%s", reply + 1);
        if (length >= DOCUMENT_BYTES)
            guest_fail("the gdb stub's %s is too long", name);
    } while (reply[0] == 'm');
    blank_comments(text);
}

/* `key` ends with the opening quote. */
static bool read_attribute(const char *tag, const char *key, char value[NAME_BYTES])
{
    const char *at = strstr(tag, key);

    if (!at || at > tag + strcspn(tag, ">"))
        return false;
    at += strlen(key);
    snprintf(value, NAME_BYTES, "%.*s", (int)strcspn(at, "\""), at);
    return true;
}

/* Registers are numbered in the order of the description, except where it gives a number. */
static void learn_registers(void)
{
    static char target[DOCUMENT_BYTES], feature[DOCUMENT_BYTES];
    char value[NAME_BYTES];
    size_t number = 0;

    read_document("target.xml", target);
    for (const char *part = target; (part = strstr(part, "<xi:include ")); part++) {
        if (!read_attribute(part, "href=\"", value))
            continue;
        read_document(value, feature);
        for (const char *tag = feature; (tag = strstr(tag, "<reg ")); tag++, number++) {
            if (read_attribute(tag, "regnum=\"", value))
                number = strtoul(value, NULL, 10);
            if (number < MAX_REGISTERS)
                read_attribute(tag, "name=\"", register_names[number]);
        }
    }
}

static void connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval deadline = {.tv_sec = STUB_DEADLINE_SECONDS};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0 ||
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &deadline, sizeof(deadline)) ||
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &deadline, sizeof(deadline)) ||
        connect(connection, (struct sockaddr *)&address, sizeof(address)))
        guest_fail("%s: %s", path, strerror(errno));
}

void stub_stop(const char *socket_path)
{
    bool is_first = connection < 0;

    /* Connecting stops the machine too, but only the interrupt is sure to get a stop reply. */
    if (is_first)
        connect_to(socket_path);
    else
        send_bytes("\x03");
    send_packet("qC");
    while (strncmp(receive(), "QC", 2) != 0)
        ;
    if (is_first)
        learn_registers();
}

void stub_resume(void)
{
    send_packet("c");
}

void stub_select(unsigned cpu)
{
    ask("Hg%x", cpu + 1);
}

static unsigned number_of(const char *name)
{
    for (unsigned number = 0; number < MAX_REGISTERS; number++) {
        if (!strcmp(register_names[number], name))
            return number;
    }
    guest_fail("the gdb stub has no register %s", name);
}

uint64_t stub_read_register(const char *name)
{
    const char *hex = ask("p%x", number_of(name));
    uint64_t value = 0;

    for (size_t i = 0; i < sizeof(value) && i < strlen(hex) / 2; i++)
        value |= (uint64_t)hex_byte(hex + 2 * i) << 8 * i;
    return value;
}

void stub_write_register(const char *name, uint64_t value)
{
    ask("P%x=%016" PRIx64, number_of(name), __builtin_bswap64(value));
}

void stub_swap_memory(uint64_t address, char *hex)
{
    size_t bytes = strlen(hex) / 2;
    char old[NAME_BYTES];

    snprintf(old, sizeof(old), "%.*s", (int)sizeof(old) - 1,
             ask("m%" PRIx64 ",%zx", address, bytes));
    ask("M%" PRIx64 ",%zx:%s", address, bytes, hex);
    memcpy(hex, old, 2 * bytes);
}

void stub_step(unsigned cpu)
{
    ask("vCont;s:%x", cpu + 1);
    stub_select(cpu);
}

const char *stub_monitor(const char *command)
{
    static char text[DOCUMENT_BYTES];
    size_t length = 0;

    for (size_t i = 0; command[i]; i++)
        sprintf(text + 2 * i, "%02x", command[i]);
    for (ask("qRcmd,%s", text); strcmp(reply, "OK") != 0; receive()) {
        for (size_t i = 1; i + 1 < strlen(reply) && length + 1 < sizeof(text); i += 2)
            text[length++] = hex_byte(reply + i);
    }
    text[length] = '\0';
    return text;
}
