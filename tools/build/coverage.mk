# Which lines the cmocka programs run, by gcc's own counters.

GCOV ?= gcov
COVERAGE_LEAST_PERCENT := 90
COVERAGE_FOLDERS := mm arch/unwind tests/harness drivers

# Without optimisation, so that each line keeps its own code.
coverage_FLAGS := --coverage -fprofile-update=atomic -O0
coverage_TESTS := $(TEST_NAMES:%=$(HOST)/coverage/%)
$(eval $(call host_rules,coverage))

.PHONY: coverage
coverage: $(coverage_TESTS) $(HOST)/coverage/libplumb.a
	$(Q)find $(HOST)/coverage -name '*.gcda' -delete
	$(Q)for program in $(coverage_TESTS); do \
	    $$program >$$program.log 2>&1 || { cat $$program.log; echo "$$program failed"; exit 1; }; \
	done
	$(Q)$(PYTHON) -B tools/build/line_coverage.py --gcov=$(GCOV) --least=$(COVERAGE_LEAST_PERCENT) \
	    --missed=$(HOST)/coverage/missed.txt $(COVERAGE_FOLDERS:%=--folder=%) \
	    $(call objects,$(HOST)/coverage,$(HOST_CORE) $(TEST_SUPPORT) $(TEST_SOURCES))
