# The portable sources on the host: plumb-inspect and the cmocka programs.
#
# Each variant puts the sources in archives, so a program links only what it refers to.

HOST := $(BUILD)/host
HOST_CC ?= gcc
HOST_CFLAGS := -O2 -g -pthread -DPLUMB_HOST $(FRAME_FLAGS) $(VENDOR_INCLUDES)
HOST_GCC := $(HOST_CC) $(HOST_CFLAGS) $(PROJECT_FLAGS) $(GCC_FRAME_FLAGS)

plain_FLAGS := $(call hide_path,$(CURDIR),.) $(call hide_path,$(VENDOR),third-party)
# -O1 compiles in two thirds of the time.
asan_FLAGS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
tsan_FLAGS := -fsanitize=thread

IMAGE_ONLY := boot/efi/syscalls.c arch/common/alarm.c arch/common/cpus.c arch/common/user.c \
    arch/common/tlb_access.c arch/common/unaligned.c arch/common/world.c
# The parts of each architecture that touch no register, or only through a test's model.
PURE_SOURCES := $(call sources,arch/*/handover_rules.c \
    arch/*/calls.c arch/*/cause.c arch/*/models.c arch/x86_64/mtrr.c \
    $(addprefix arch/x86_64/,apic.c features.c ioapic.c launch.c machine_check.c pit.c) \
    arch/x86_64/tlb_forms.c arch/x86_64/topology.c arch/aarch64/redistributor.c \
    $(addprefix arch/$(shell uname -m)/,atomics.c ordering.c))
HOST_CORE := $(filter-out $(IMAGE_ONLY),$(PORTABLE_SOURCES)) $(PURE_SOURCES) \
    $(call sources,arch/host/*.c)
INSPECT_SOURCES := $(call sources,tools/inspect/*.c)
MODEL_SOURCES := $(call sources,tools/mlx5-model/*.c)
PLUGIN_SOURCES := $(call sources,tools/mlx5-model/qemu/*.c)
TEST_SOURCES := $(call below,tests/host,test_*.c)
TEST_SUPPORT := $(filter-out $(TEST_SOURCES) tools/inspect/main.c tests/host/arch/native/%, \
    $(call below,tests/host,*.c) $(INSPECT_SOURCES) $(MODEL_SOURCES))
HOST_SOURCES := $(sort $(HOST_CORE) $(INSPECT_SOURCES) $(TEST_SOURCES) $(TEST_SUPPORT) \
    $(PLUGIN_SOURCES))

# These two variants serve few programs, so their archives leave out what those cannot need.
plain_UNUSED := boot/% tests/% mm/check/% mm/rules/% vendor/lwip/% \
    $(foreach folder,audit counters device http iommu net nic wc,drivers/$(folder)/%)
tsan_UNUSED := $(filter-out arch/% mm/% drivers/console/% drivers/perf/% tests/harness/% \
    tests/host/mm/% $(wildcard tests/host/*.c),$(HOST_SOURCES)) mm/check/% mm/rules/% vendor/%
members = $(filter-out $($(1)_UNUSED),$(2))

# A program is named after its source file alone, so two folders cannot hold the same name.
TEST_NAMES := $(basename $(notdir $(TEST_SOURCES)))
asan_TESTS := $(TEST_NAMES:%=$(HOST)/asan/%)
tsan_TESTS := $(addprefix $(HOST)/tsan/,$(filter %_threads,$(TEST_NAMES)))
plain_INSPECT := $(HOST)/plumb-inspect
asan_INSPECT := $(HOST)/asan/plumb-inspect

.PHONY: host-tools host-tests
host-tools: $(plain_INSPECT) $(HOST)/mlx5-model.so
host-tests: $(asan_TESTS) $(tsan_TESTS) $(asan_INSPECT)

# Only the two symbols that QEMU looks for are exported.
$(HOST)/plain/obj/tools/mlx5-model/%.o: private plain_FLAGS += -fPIC -fvisibility=hidden
$(HOST)/mlx5-model.so: $(call objects,$(HOST)/plain,$(MODEL_SOURCES) $(PLUGIN_SOURCES))
	$(call step,LD)
	$(Q)$(HOST_CC) -shared -pthread $(plain_FLAGS) -o $@ $^

# Lint builds these too, and would otherwise delete them as intermediate files.
$(call objects,$(HOST)/asan,$(PLUGIN_SOURCES)):

define host_rules
$(HOST)/$(1)/flags: FORCE | need-host $$(VENDOR_READY)
	$$(call record,$$(HOST_GCC) $$($(1)_FLAGS))

$(HOST)/$(1)/members: FORCE
	$$(call record,$$(call members,$(1),$$(HOST_CORE) $$(TEST_SUPPORT)))

$(HOST)/$(1)/obj/%.o: %.c $(HOST)/$(1)/flags
	$$(call step,CC)
	$$(Q)$$(HOST_GCC) $$($(1)_FLAGS) -MD -MP -c $$< -o $$@

$(HOST)/$(1)/vendor/%.o: $$(LWIP_PORT) $(HOST)/$(1)/flags
	@mkdir -p $$(@D)
	$$(Q)$$(HOST_GCC) $$($(1)_FLAGS) $$(VENDOR_FLAGS) -c $$(VENDOR)/$$*.c -o $$@

$(HOST)/$(1)/libplumb.a: $$(call objects,$(HOST)/$(1),$$(call members,$(1),$$(HOST_CORE))) \
    $(HOST)/$(1)/members $$(addprefix $(HOST)/$(1)/,$$(call members,$(1),$$(VENDOR_OBJECTS)))
	$$(call step,AR)
	$$(Q)$$(call archive,$$(AR))

$(HOST)/$(1)/libsupport.a: $(HOST)/$(1)/members \
    $$(call objects,$(HOST)/$(1),$$(call members,$(1),$$(TEST_SUPPORT)))
	$$(call step,AR)
	$$(Q)$$(call archive,$$(AR))

$$(foreach source,$$(TEST_SOURCES),$$(eval \
    $(HOST)/$(1)/$$(basename $$(notdir $$(source))): $$(call objects,$(HOST)/$(1),$$(source))))

$$($(1)_TESTS): $(HOST)/$(1)/libsupport.a $(HOST)/$(1)/libplumb.a
	$$(call step,LD)
	$$(Q)$$(HOST_CC) -pthread $$($(1)_FLAGS) -o $$@ $$(filter %.o,$$^) \
	    -Wl,--start-group $$(filter %.a,$$^) -Wl,--end-group -lcmocka

$$($(1)_INSPECT): $$(call objects,$(HOST)/$(1),$$(INSPECT_SOURCES)) $(HOST)/$(1)/libplumb.a
	$$(call step,LD)
	$$(Q)$$(HOST_CC) -pthread $$($(1)_FLAGS) -o $$@ $$^

$$(call objects,$(HOST)/$(1),$$(filter tests/host/%,$$(HOST_SOURCES))): | need-cmocka

-include $$(HOST_SOURCES:%.c=$(HOST)/$(1)/obj/%.d)
endef

$(foreach variant,plain asan tsan,$(eval $(call host_rules,$(variant))))
