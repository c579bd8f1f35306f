# The checks that take too long for `make test`, which runs a subset of each.

SOAK_LOOKUPS ?= 100000000
SOAK_BOOTS ?= 200
SOAK_RUNS ?= 100
REBUILD_TEST := test_a_clone_elsewhere_builds_and_packages_the_same
SOAK_PROGRAMS := $(HOST)/asan/test_mm_threads $(HOST)/tsan/test_mm_threads

# gcc 12's sanitizers crash under newer kernels' wider randomisation.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
LONG_PYTEST = PLUMB_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest $(if $(ONLY),-k '$(ONLY)')

# As with `test`, packages are installed first, and a second make builds.
.PHONY: matrix soak soak-lookups soak-boots
matrix: setup-test
	@$(MAKE) images
	$(Q)PLUMB_MATRIX=all $(LONG_PYTEST) tests/qemu/test_machines.py

soak: setup-test
	@$(MAKE) soak-lookups
	@$(MAKE) soak-boots all
	$(Q)PLUMB_WHOLE_REBUILD=1 $(LONG_PYTEST) tests/host/tools/test_build.py::$(REBUILD_TEST)

soak-lookups: $(SOAK_PROGRAMS)
	$(Q)for program in $^; do \
	    printf '  %-7s %s\n' SOAK $$program; \
	    PLUMB_LOOKUPS=$(SOAK_LOOKUPS) $(FIXED_ADDRESSES) $$program || exit; \
	done

soak-boots: images
	$(Q)PLUMB_BOOTS=$(SOAK_BOOTS) PLUMB_SHELL_RUNS=$(SOAK_RUNS) $(LONG_PYTEST) \
	    tests/qemu/soak_boots.py tests/qemu/soak_golden.py
