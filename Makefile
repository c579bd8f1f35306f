# The one entry point. `make help` lists the targets and variables.

VERSION := 0.1.0
ARCHES := x86_64 aarch64

BUILD ?= build
THIRD_PARTY ?= build/third-party
TARBALLS ?=
WITHOUT ?=
EXTRA_TESTS ?=
PREFIX ?= /usr/local
# Debian's pytest, mypy and flake8 belong to this interpreter, whatever is first on PATH.
PYTHON ?= /usr/bin/python3

.PHONY: all help
all: images host-tools

include tools/build/common.mk
include tools/build/third-party.mk
include tools/build/image.mk
include tools/build/host.mk
include tools/build/check.mk
include tools/build/soak.mk
include tools/build/fuzz.mk
include tools/build/mutants.mk
include tools/build/faults.mk
include tools/build/platforms.mk
include tools/build/coverage.mk
include tools/build/package.mk

define HELP
Targets
  all       both images and the host tools (the default); never installs a package
  run       install what is missing, build, and boot both images in QEMU
  test      install what is missing, lint, and run every test
  lint      the order of includes, clang-format, clang-tidy, flake8 and mypy
  format    reformat the C sources
  bench     count each benchmark's instructions and time each NIC driver, in QEMU
  matrix    boot every kind of machine in tests/qemu/support/matrix.py, in both modes
  soak      soak-lookups, which races SOAK_LOOKUPS lookups against writers, and then
            soak-boots, which boots SOAK_BOOTS times and runs SOAK_RUNS times from one shell
  fuzz      run each parser under libFuzzer, for FUZZ_SECONDS
  mutants   plant each bug of tests/mutants/catalogue in a copy, and see its test fail
  faults    build a QEMU with each fault of tests/faults/catalogue, and see Plumb find it
  platforms fetch a current QEMU, Bochs and Linux's KVM, and run the images on each
  coverage  count the lines that the host tests run, and fail below $(COVERAGE_LEAST_PERCENT)%
  dist      install what is missing, and pack images, media and tools: $(ARCHIVE)
  install   copy the images and tools to DESTDIR and PREFIX
  clean     remove what was built, but keep the third-party cache
  compile_commands.json

Single files
  $(BUILD)/{x86_64,aarch64}/plumb.efi
  $(BUILD)/{x86_64,aarch64,host/asan}/obj/mm/NAME.o     compiles mm/NAME.c alone
  $(BUILD)/host/{asan,tsan}/test_NAME                   from a test_NAME.c below tests/host

Variables
  BUILD=DIR          where the output goes
  THIRD_PARTY=DIR    the cache of newlib, gnu-efi, lwIP and libfdt, which all BUILD folders share
  TARBALLS=DIR       take the files of tools/build/sources.txt from here, not from apt
  WITHOUT='A.c B/%'  leave sources out, such as one that does not compile yet
  EXTRA_TESTS='A.c'  add tests from outside the tree to the images
  OPTIONS='...'      image options for `make run`, `make bench` and `make faults`
  MUTANTS='tlb.*'    the names that `make mutants` takes, as globs
  FAULTS='bar.*'     the same for `make faults`
  PLATFORMS='kvm.*'  the same for `make platforms`
  ONLY='el2 and a57' the cases that `make matrix` and `make soak-boots` take, as for pytest -k
  V=1                show each command
endef

help:
	@:$(info $(HELP))
