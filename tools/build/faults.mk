# Faults planted in the machine: Debian's QEMU, built in the third-party cache.

FAULTS ?= *
FAULT_TOOLS := $(filter tests/faults/%,$(PYTHON_FILES))

# As with `test`, packages are installed first, and a second make builds.
.PHONY: faults
faults: setup-run
	@$(MAKE) setup-faults
	@$(MAKE) images
	$(Q)PYTHONPATH=tools $(PYTHON) -B -m tests.faults --build=$(BUILD) \
	    --third-party=$(THIRD_PARTY) --faults $(FAULTS:%='%') $(if $(OPTIONS),-- $(OPTIONS))

TYPED_FILES += $(FAULT_TOOLS)
$(LINT)/mypy.ok: $(FAULT_TOOLS)
