# The long form of the race between lookups and page-table updates.

SOAK_LOOKUPS ?= 100000000
SOAK_PROGRAMS := $(HOST)/asan/test_mm_threads $(HOST)/tsan/test_mm_threads

# gcc 12's sanitizers crash under newer kernels' wider randomisation.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: soak
soak: $(SOAK_PROGRAMS)
	$(Q)for program in $^; do \
	    printf '  %-7s %s\n' SOAK $$program; \
	    PLUMB_LOOKUPS=$(SOAK_LOOKUPS) $(FIXED_ADDRESSES) $$program || exit; \
	done
