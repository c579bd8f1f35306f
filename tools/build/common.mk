# Settings and helpers that every other fragment uses.

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(filter -j%,$(MAKEFLAGS) $(shell printenv MAKEFLAGS)),)
MAKEFLAGS += -j$(shell nproc)
endif
ifneq ($(filter clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
.DELETE_ON_ERROR:
.PHONY: FORCE

Q := $(if $(filter 1,$(V)),,@)
# make -n still runs a line that shares the job server, so such lines check this.
DRY_RUN = $(findstring n,$(firstword -$(MAKEFLAGS)))
# $(call step,VERB) announces the target and makes its folder.
step = @printf '  %-7s %s\n' $(1) $@; mkdir -p $(@D)

sources = $(filter-out $(WITHOUT),$(sort $(wildcard $(1))))
# $(call below,FOLDER,PATTERN) finds files at any depth.
below = $(call sources,$(shell find $(1) -name '$(2)'))
# $(call objects,FOLDER,SOURCES)
objects = $(patsubst %,$(1)/obj/%.o,$(basename $(2)))

# $(call record,TEXT) rewrites the target only when TEXT changes. What depends on it is then rebuilt
# after a change of flags or the removal of a source, which no timestamp shows.
record = @mkdir -p $(@D); text='$(subst ','\'',$(strip $(1)))'; \
    [ -f $@ ] && [ "$$text" = "$$(cat $@)" ] || printf '%s\n' "$$text" >$@

# Members are appended, not replaced, because two folders may hold files of the same name.
archive = rm -f $@ && $(1) qcsD $@ $(filter %.o,$^)

# need-GROUP names the package of each missing tool; setup-GROUP installs it.
need-%: FORCE
	@tools/build/setup check $*
setup-%: FORCE
	@tools/build/setup install $*

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes -Wstrict-prototypes -Wvla
PROJECT_FLAGS := -std=gnu11 -I. -DPLUMB_VERSION=\"$(VERSION)\" $(WARNINGS)

# A backtrace must show every caller.
FRAME_FLAGS := -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls
GCC_FRAME_FLAGS := -fno-shrink-wrap -fno-reorder-blocks-and-partition

# $(call hide_path,FOLDER,NAME). gcc 12 hands only the second option on to the assembler.
# Without the third it resolves symbolic links in a header's path, which then escapes the map.
hide_path = -ffile-prefix-map=$(1)=$(2) -fdebug-prefix-map=$(1)=$(2) -fno-canonical-system-headers

PORTABLE_SOURCES := $(call sources,boot/*.c boot/*/*.c mm/*.c mm/*/*.c drivers/*/*.c \
    tests/harness/*.c $(addprefix arch/,$(addsuffix /*.c,lib formats rules unwind common)))
