# libFuzzer. A parser joins with a fuzz_NAME.c in tests/host/fuzz, and its name in fuzz.h there.

FUZZ_SECONDS ?= 60
FUZZ := $(HOST)/fuzz
FUZZ_CC := clang $(HOST_CFLAGS) $(PROJECT_FLAGS) $(asan_FLAGS)
FUZZ_NAMES := $(patsubst tests/host/fuzz/fuzz_%.c,%,$(call sources,tests/host/fuzz/fuzz_*.c))
FUZZ_SOURCES := $(HOST_CORE) $(TEST_SUPPORT)

# As with `test`, packages are installed first, and a second make builds.
.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%)
fuzz: setup-fuzz
	@$(MAKE) $(FUZZ_NAMES:%=fuzz-%)

$(FUZZ)/flags: FORCE | need-fuzz $(VENDOR_READY)
	$(call record,$(FUZZ_CC) $(FUZZ_SOURCES))

$(FUZZ)/obj/%.o: %.c $(FUZZ)/flags
	$(call step,CC)
	$(Q)$(FUZZ_CC) -fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

$(FUZZ)/vendor/%.o: $(LWIP_PORT) $(FUZZ)/flags
	@mkdir -p $(@D)
	$(Q)$(FUZZ_CC) -fsanitize=fuzzer-no-link $(VENDOR_FLAGS) -c $(VENDOR)/$*.c -o $@

$(FUZZ)/libplumb.a: $(call objects,$(FUZZ),$(FUZZ_SOURCES)) $(VENDOR_OBJECTS:%=$(FUZZ)/%)
	$(call step,AR)
	$(Q)$(call archive,$(AR))

$(FUZZ_NAMES:%=$(FUZZ)/fuzz_%): $(FUZZ)/%: $(FUZZ)/obj/tests/host/fuzz/fuzzer.o $(FUZZ)/libplumb.a
	$(call step,LD)
	$(Q)$(FUZZ_CC) -fsanitize=fuzzer -Wl,--undefined=$*,--defsym=fuzzer_target=$* -o $@ $^ -lcmocka

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(FUZZ)/fuzz_%
	@printf '  %-7s %s\n' FUZZ $<; mkdir -p $<.corpus
	$(Q)$(FIXED_ADDRESSES) $< --prepare $<.corpus $<.dict
	$(Q)CMOCKA_TEST_ABORT=1 $(FIXED_ADDRESSES) $< -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	    -max_len=8192 -verbosity=0 -print_final_stats=1 -artifact_prefix=$<. -dict=$<.dict $<.corpus

-include $(FUZZ_SOURCES:%.c=$(FUZZ)/obj/%.d)
