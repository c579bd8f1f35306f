# Running, testing and linting.
#
# run, bench and test install packages first, so they build in a second make.

OPTIONS ?=
LINT := $(BUILD)/lint

.PHONY: run bench test lint format

run bench: setup-run
	@$(MAKE) images
	$(Q)$(PYTHON) tools/plumb $@ --images=$(BUILD) -- $(OPTIONS)
	$(if $(filter bench,$@),$(if $(OPTIONS),,$(Q)$(PYTHON) tools/plumb bench --net --images=$(BUILD)))

test: setup-test
	@broken=; \
	$(MAKE) --keep-going all host-tests || broken=--broken=build; \
	[ -n "$$broken" ] || $(MAKE) --keep-going lint || broken=--broken=lint; \
	$(if $(DRY_RUN),:) $(PYTHON) -B tools/build/run_tests.py $$broken --build=$(BUILD) \
	    --third-party=$(THIRD_PARTY) $(asan_TESTS) $(tsan_TESTS)

C_FILES := $(filter-out $(WITHOUT),$(shell find $(wildcard arch boot drivers mm tests tools) \
    -name '*.[ch]'))
PYTHON_FILES := tools/plumb $(sort $(shell find $(wildcard tests tools) -name '*.py'))
TYPED_FILES := $(filter tools/% tests/qemu/support/%,$(PYTHON_FILES))

# Each file is analysed once, for a target that it is built for.
x86_64_TIDY := $(filter %.c,$(x86_64_SOURCES))
aarch64_TIDY := $(filter-out $(x86_64_TIDY),$(filter %.c,$(aarch64_SOURCES)))
host/asan_TIDY := $(filter-out $(x86_64_TIDY),$(HOST_SOURCES))
TIDY_TARGETS := $(ARCHES) host/asan

x86_64_CLANG := --target=x86_64-none-elf -nostdlibinc $(x86_64_CFLAGS) $(PROJECT_FLAGS)
aarch64_CLANG := --target=aarch64-none-elf -nostdlibinc $(aarch64_CFLAGS) $(PROJECT_FLAGS)
host/asan_CLANG := $(HOST_CFLAGS) $(PROJECT_FLAGS)

lint: $(LINT)/layers.ok $(LINT)/mypy.ok $(LINT)/flake8.ok $(C_FILES:%=$(LINT)/format/%.ok) \
    $(foreach target,$(TIDY_TARGETS),$($(target)_TIDY:%.c=$(LINT)/$(target)/%.ok))

# Longer searches by the analyser would triple the time that lint takes.
ANALYSER_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=40000

# The object file stands for the source, its headers and its flags.
define tidy_rule
$(LINT)/$(1)/%.ok: $(BUILD)/$(1)/obj/%.o .clang-tidy | need-lint
	@printf '  %-7s %s\n' TIDY $$*.c; mkdir -p $$(@D)
	$$(Q)clang-tidy --quiet $$(TIDY_FLAGS) $$*.c -- $$($(1)_CLANG) $$(ANALYSER_FLAGS) \
	    -fno-caret-diagnostics
	@touch $$@
endef
$(foreach target,$(TIDY_TARGETS),$(eval $(call tidy_rule,$(target))))

# The analyser does not know that a failed cmocka assertion ends the test.
$(LINT)/host/asan/tests/%: TIDY_FLAGS := '--checks=-clang-analyzer-*'

$(LINT)/format/%.ok: % .clang-format | need-format
	@mkdir -p $(@D)
	$(Q)clang-format --dry-run --Werror --ferror-limit=1 $< || \
	    { echo "$<: run make format" >&2; exit 1; }
	@touch $@

INCLUDERS := $(C_FILES) $(call below,arch,*.S)
$(LINT)/layers.ok: $(INCLUDERS) tools/build/layers.py
	$(call step,LAYERS)
	$(Q)$(PYTHON) -B tools/build/layers.py $(INCLUDERS)
	@touch $@

$(LINT)/flake8.ok: $(PYTHON_FILES) | need-lint
	$(call step,FLAKE8)
	$(Q)$(PYTHON) -m flake8 $(PYTHON_FILES)
	@touch $@

$(LINT)/mypy.ok: $(TYPED_FILES) pyproject.toml | need-lint
	$(call step,MYPY)
	$(Q)$(PYTHON) -m mypy --no-error-summary --cache-dir=$(LINT)/mypy $(TYPED_FILES)
	@touch $@

format: need-format
	$(Q)clang-format -i $(C_FILES)

compile_commands.json: FORCE | $(foreach arch,$(ARCHES),$($(arch)_LIBC)/libc.a)
	$(call step,GEN)
	$(Q)$(PYTHON) -B tools/build/compile_commands.py >$@ \
	    $(foreach target,$(TIDY_TARGETS),--files $($(target)_TIDY) --flags $($(target)_CLANG))
