#include "drivers/pci/names.h"

#include <stdio.h>
#include <string.h>

#define KEY_BYTES sizeof("\n1234")
#define NAME_BYTES 48

static const char *find(const char *lines, const char *key, char name[NAME_BYTES])
{
    const char *line = strstr(lines, key);

    if (!line)
        return NULL;
    line += strlen(key);
    snprintf(name, NAME_BYTES, "%.*s", (int)strcspn(line, "\n"), line);
    return name;
}

const char *pci_vendor_name(uint16_t id)
{
    static char name[NAME_BYTES];
    char key[KEY_BYTES];

    snprintf(key, sizeof(key), "\n%04x", id);
    return find(pci_vendor_lines, key, name);
}

const char *pci_class_name(uint32_t class_code)
{
    static char name[NAME_BYTES];
    char key[KEY_BYTES];

    snprintf(key, sizeof(key), "\n%04x", (uint16_t)(class_code >> 8));
    if (find(pci_class_lines, key, name))
        return name;
    snprintf(key, sizeof(key), "\n%02x--", (uint8_t)(class_code >> 16));
    if (!find(pci_class_lines, key, name))
        snprintf(name, sizeof(name), "class %04x", (uint16_t)(class_code >> 8));
    return name;
}
