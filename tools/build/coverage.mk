# Which lines the cmocka programs run, by gcc's own counters.

GCOV ?= gcov
COVERAGE_LEAST_PERCENT := 90
COVERAGE_FOLDERS := mm arch/unwind tests/harness drivers

# Without optimisation, so that each line keeps its own code.
coverage_FLAGS := --coverage -fprofile-update=atomic -O0
coverage_TESTS := $(TEST_NAMES:%=$(HOST)/coverage/%)
$(eval $(call host_rules,coverage))

COVERAGE := $(HOST)/coverage
# gcovr reads every notes file that it finds, so those of removed sources must go.
COVERAGE_STALE = $(filter-out $(HOST_SOURCES:%.c=$(COVERAGE)/obj/%.gcno), \
    $(shell find $(COVERAGE)/obj -name '*.gcno'))

.PHONY: coverage
coverage: $(coverage_TESTS) $(COVERAGE)/libplumb.a | need-coverage
	$(Q)rm -f $(COVERAGE_STALE); find $(COVERAGE) -name '*.gcda' -delete
	$(Q)for program in $(coverage_TESTS); do \
	    $$program >$$program.log 2>&1 || { cat $$program.log; echo "$$program failed"; exit 1; }; \
	done
	$(Q)gcovr --gcov-executable=$(GCOV) $(COVERAGE_FOLDERS:%=--filter=%/) \
	    --json=$(COVERAGE)/lines.json --txt=$(COVERAGE)/missed.txt $(COVERAGE)/obj
	@echo "The lines that did not run are in $(COVERAGE)/missed.txt"
	$(Q)short=; for folder in $(COVERAGE_FOLDERS); do \
	    printf '%-16s' $$folder/; \
	    gcovr --add-tracefile=$(COVERAGE)/lines.json --filter=$$folder/ --txt=$(COVERAGE)/folder.txt \
	        --fail-under-line=$(COVERAGE_LEAST_PERCENT) --print-summary >$(COVERAGE)/summary.txt || \
	        short="$$short $$folder/"; \
	    head -n 1 $(COVERAGE)/summary.txt; \
	done; \
	[ -z "$$short" ] || { echo "Below $(COVERAGE_LEAST_PERCENT)%:$$short" >&2; exit 1; }
