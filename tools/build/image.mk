# The UEFI image, once for each architecture.

# -ffreestanding alone would turn every four-byte memcpy into a call.
TARGET_FLAGS := -O2 -g -fpie -ffreestanding -fno-stack-protector -ffunction-sections \
    -fdata-sections -fno-asynchronous-unwind-tables -fno-unwind-tables $(FRAME_FLAGS) \
    $(addprefix -U,__linux__ __linux linux __gnu_linux__ __unix__ __unix unix _FORTIFY_SOURCE)
BUILTINS := -fbuiltin

# Interrupts arrive on the current stack, so there is no red zone. UEFI reserves x18.
x86_64_FLAGS := -march=x86-64 -mno-red-zone -fcf-protection=none
aarch64_FLAGS := -march=armv8-a -mno-outline-atomics -ffixed-x18 -mbranch-protection=none

LINK_FLAGS := -pie --no-dynamic-linker -z text -z noexecstack -z norelro --gc-sections \
    --build-id=sha1 --orphan-handling=error --hash-style=gnu --fatal-warnings
aarch64_LINK_FLAGS := --fix-cortex-a53-843419

IMAGE_TOOL := $(PYTHON) -B tools/image
FONT := /usr/share/consolefonts/spleen-8x16.psfu.gz
PCI_IDS := /usr/share/misc/pci.ids
IMAGES := $(ARCHES:%=$(BUILD)/%/plumb.efi)

.PHONY: images
images: $(IMAGES) $(IMAGES:.efi=.man)

$(IMAGES:.efi=.man): docs/options.md tools/image/shell_help.py | $(ARCHES:%=need-%)
	$(call step,MAN)
	$(Q)$(IMAGE_TOOL)/shell_help.py $< $@

define image_rules
$(1)_TOOLS := $(1)-linux-gnu-
$(1)_CODE_FLAGS := $$(TARGET_FLAGS) $$($(1)_FLAGS)
$(1)_LIBC := $$(THIRD_PARTY)/newlib-$(1)-$$(call digest,tools/build/newlib \
    tools/build/prelude.h,$$(NEWLIB_PINS) $$($(1)_CODE_FLAGS) $$(GCC_FRAME_FLAGS))
$(1)_SOURCES := $$(PORTABLE_SOURCES) $$(call sources,arch/$(1)/*.c arch/$(1)/*.S) \
    $$(call below,tests/suites,*.c) $$(EXTRA_TESTS)
$(1)_OBJECTS := $$(call objects,$(BUILD)/$(1),$$($(1)_SOURCES)) $(BUILD)/$(1)/relocate.o \
    $(BUILD)/$(1)/font.o $(BUILD)/$(1)/pci-names.o

# What clang's tools need as well, then the whole of gcc's command.
$(1)_CFLAGS := $$($(1)_CODE_FLAGS) $$(BUILTINS) -include tools/build/prelude.h \
    -isystem $$($(1)_LIBC)/include $$(VENDOR_INCLUDES)
$(1)_GCC := $$($(1)_TOOLS)gcc -nostdinc $$($(1)_CFLAGS) $$(GCC_FRAME_FLAGS) -iwithprefix include \
    $$(call hide_path,$$(CURDIR),.) $$(call hide_path,$$(VENDOR),third-party) \
    $$(call hide_path,$$($(1)_LIBC),newlib)
$(1)_READY := $(BUILD)/$(1)/flags | $$($(1)_LIBC)/libc.a

$$($(1)_LIBC)/libc.a: | $$(VENDOR_READY) need-$(1)
	+$$(Q)$$(if $$(DRY_RUN),:) flock -w 900 $$(@D).lock \
	    tools/build/newlib $(1) $$(VENDOR)/newlib $$(@D) $$($(1)_CODE_FLAGS) $$(GCC_FRAME_FLAGS)

$(BUILD)/$(1)/flags: FORCE | need-$(1) $$(VENDOR_READY)
	$$(call record,$$($(1)_GCC) $$(PROJECT_FLAGS))

$(BUILD)/$(1)/link-inputs: FORCE
	$$(call record,$$($(1)_OBJECTS) $$(LINK_FLAGS) $$($(1)_LINK_FLAGS))

$(BUILD)/$(1)/obj/%.o: %.c $$($(1)_READY)
	$$(call step,CC)
	$$(Q)$$($(1)_GCC) $$(PROJECT_FLAGS) -MD -MP -c $$< -o $$@

$(BUILD)/$(1)/obj/%.o: %.S $$($(1)_READY)
	$$(call step,AS)
	$$(Q)$$($(1)_GCC) $$(PROJECT_FLAGS) -Wa,--fatal-warnings -MD -MP -c $$< -o $$@

$(BUILD)/$(1)/font.o: tools/image/font.py drivers/console/screen.h $$($(1)_READY)
	$$(call step,FONT)
	$$(Q)$$(IMAGE_TOOL)/font.py $$(FONT) >$$(@:.o=.c)
	$$(Q)$$($(1)_GCC) $$(PROJECT_FLAGS) -g0 -c $$(@:.o=.c) -o $$@

$(BUILD)/$(1)/pci-names.o: tools/image/pci_names.py drivers/pci/names.h $$($(1)_READY)
	$$(call step,NAMES)
	$$(Q)$$(IMAGE_TOOL)/pci_names.py $$(PCI_IDS) >$$(@:.o=.c)
	$$(Q)$$($(1)_GCC) $$(PROJECT_FLAGS) -g0 -c $$(@:.o=.c) -o $$@

$(BUILD)/$(1)/relocate.o: $$($(1)_READY)
	$$(call step,CC)
	$$(Q)$$($(1)_GCC) -isystem $$(VENDOR)/gnu-efi/inc/$(1) \
	    -c $$(VENDOR)/gnu-efi/gnuefi/reloc_$(1).c -o $$@

$(BUILD)/$(1)/vendor/%.o: $$(LWIP_PORT) $$($(1)_READY)
	@mkdir -p $$(@D)
	$$(Q)$$($(1)_GCC) $$(PROJECT_FLAGS) $$(VENDOR_FLAGS) -c $$(VENDOR)/$$*.c -o $$@

$(BUILD)/$(1)/libvendor.a: $$(VENDOR_OBJECTS:%=$(BUILD)/$(1)/%)
	$$(call step,AR)
	$$(Q)$$(call archive,$$($(1)_TOOLS)ar)

# The image holds tables that describe its own code. A draft is linked with empty tables, the real
# ones are made from it, and the final link must give those same tables again.
$(1)_LINK_INPUTS := $$($(1)_OBJECTS) $(BUILD)/$(1)/libvendor.a $(BUILD)/$(1)/link-inputs \
    linker/$(1).ld linker/image.ld
$(1)_LINK = $$($(1)_TOOLS)ld $$(LINK_FLAGS) $$($(1)_LINK_FLAGS) -T linker/$(1).ld -o $$@ \
    $$($(1)_OBJECTS) $$< --start-group $(BUILD)/$(1)/libvendor.a $$($(1)_LIBC)/libc.a \
    "$$$$($$($(1)_TOOLS)gcc -print-libgcc-file-name)" --end-group

$(BUILD)/$(1)/draft-tables.s: tools/image/tables.py | need-$(1)
	@mkdir -p $$(@D)
	$$(Q)$$(IMAGE_TOOL)/tables.py empty >$$@

$(BUILD)/$(1)/tables.s: $(BUILD)/$(1)/draft.elf \
    $(addprefix tools/image/,tables.py elf.py hints.py listing.py)
	$$(Q)$$(IMAGE_TOOL)/tables.py generate $$($(1)_TOOLS) $$< >$$@

$(BUILD)/$(1)/draft-tables.o $(BUILD)/$(1)/tables.o: %.o: %.s
	$$(Q)$$($(1)_TOOLS)as $$< -o $$@

$(BUILD)/$(1)/draft.elf: $(BUILD)/$(1)/draft-tables.o $$($(1)_LINK_INPUTS)
	$$(Q)$$($(1)_LINK)

$(BUILD)/$(1)/plumb.elf: $(BUILD)/$(1)/tables.o $$($(1)_LINK_INPUTS)
	$$(call step,LD)
	$$(Q)$$($(1)_LINK) -Map $$(@:.elf=.map)
	$$(Q)$$(IMAGE_TOOL)/tables.py check $$($(1)_TOOLS) $$@ $$(<:.o=.s)

$(BUILD)/$(1)/plumb.efi: $(BUILD)/$(1)/plumb.elf tools/image/pe.py tools/image/elf.py
	$$(call step,PE)
	$$(Q)$$(IMAGE_TOOL)/pe.py $$< $$@

-include $$($(1)_OBJECTS:.o=.d)
endef

$(foreach arch,$(ARCHES),$(eval $(call image_rules,$(arch))))
