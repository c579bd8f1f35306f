# Planted bugs. Each is built in a private copy of the tree, which starts from this build's objects.

MUTANTS ?= *
MUTANT_TOOLS := $(filter tests/mutants/%,$(PYTHON_FILES))

# As with `test`, packages are installed first, and a second make builds.
.PHONY: mutants
mutants: setup-mutants
	@$(MAKE) all host-tests
	$(Q)PYTHONPATH=tools:tools/build:tools/image:tests/qemu $(PYTHON) -B -m tests.mutants --build=$(BUILD) \
	    --third-party=$(THIRD_PARTY) $(MUTANTS:%='%')

TYPED_FILES += $(MUTANT_TOOLS)
$(LINT)/mypy.ok: $(MUTANT_TOOLS)
