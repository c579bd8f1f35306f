# Other emulators and a hypervisor, unpacked from a newer Debian into the third-party cache.

PLATFORMS ?= *
PLATFORM_TOOLS := $(filter tests/platforms/%,$(PYTHON_FILES))

# As with `test`, packages are installed first, and a second make builds.
.PHONY: platforms
platforms: setup-platforms
	@$(MAKE) images
	$(Q)PYTHONPATH=tools $(PYTHON) -B -m tests.platforms --build=$(BUILD) \
	    --third-party=$(THIRD_PARTY) $(PLATFORMS:%='%')

TYPED_FILES += $(PLATFORM_TOOLS)
$(LINT)/mypy.ok: $(PLATFORM_TOOLS)
