# Fetches and unpacks newlib, gnu-efi, lwIP and libfdt.
#
# Folders in the cache are named after a digest of what went into them and appear by one rename,
# under a lock. So builds can share a cache, and an interrupted one leaves nothing half made.

digest = $(shell { echo '$(2)'; cat $(1); } | sha256sum | cut -c1-8)

VENDOR := $(THIRD_PARTY)/src-$(call digest,tools/build/sources.txt tools/build/unpack)
VENDOR_READY := $(VENDOR)/ready
# What newlib's sources depend on. A change to another library must not rebuild it.
NEWLIB_PINS := $(shell grep -h newlib tools/build/sources.txt tools/build/unpack | cksum)

VENDOR_INCLUDES := -isystem $(VENDOR)/gnu-efi/inc -isystem $(VENDOR)/lwip/src/include \
    -isystem $(VENDOR)/libfdt/include/lib/libfdt -isystem drivers/net -DGNU_EFI_USE_MS_ABI

LWIP_SOURCES := $(addprefix core/,def dns inet_chksum init ip mem memp netif pbuf stats tcp tcp_in \
    tcp_out timeouts udp $(addprefix ipv4/,dhcp etharp icmp ip4 ip4_addr ip4_frag)) netif/ethernet
LWIP_PORT := drivers/net/lwipopts.h drivers/net/arch/cc.h
VENDOR_OBJECTS := $(LWIP_SOURCES:%=vendor/lwip/src/%.o) \
    $(patsubst %,vendor/libfdt/lib/libfdt/%.o,fdt fdt_ro fdt_sw)
# libfdt adds a property's length to an int before it checks that length.
VENDOR_FLAGS := -fwrapv

$(VENDOR_READY): | need-sources
	@mkdir -p $(THIRD_PARTY)
	$(Q)flock -w 900 $(THIRD_PARTY)/sources.lock sh -c \
	    'tools/build/fetch "$$1" "$$2" && tools/build/unpack "$$1" "$$3"' - \
	    $(THIRD_PARTY)/tarballs '$(TARBALLS)' $(VENDOR)
