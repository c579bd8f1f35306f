# dist, install and clean. The archive holds the installation's tree, and the boot media.

RELEASE := plumb-$(VERSION)
STAGE := $(BUILD)/stage/$(RELEASE)
DIST := $(BUILD)/dist
ARCHIVE := $(BUILD)/$(RELEASE).tar.gz
HOME_FOLDER := $(DESTDIR)$(PREFIX)/lib/plumb

.PHONY: stage dist install clean

stage: all
	$(Q)tools/build/stage $(VERSION) $(BUILD) $(VENDOR) $(STAGE) $(ARCHES)

# It installs packages first, so it builds in a second make.
dist: setup-dist
	@$(MAKE) $(ARCHIVE)

$(ARCHIVE): all | need-media
	$(call step,TAR)
	$(Q)PYTHON=$(PYTHON) tools/build/stage --media $(VERSION) $(BUILD) $(VENDOR) \
	    $(DIST)/$(RELEASE) $(ARCHES)
	$(Q)tar --create --file=$@ --use-compress-program='gzip -9n' --format=ustar --sort=name \
	    --mtime=@$(or $(SOURCE_DATE_EPOCH),946684800) --owner=0 --group=0 --numeric-owner \
	    -C $(DIST) $(RELEASE)

install: stage
	@printf '  %-7s %s\n' INSTALL '$(DESTDIR)$(PREFIX)'
	$(Q)install -d '$(HOME_FOLDER)' '$(DESTDIR)$(PREFIX)/bin'
	$(Q)cp -R --preserve=mode --remove-destination $(STAGE)/. '$(HOME_FOLDER)'
	$(Q)ln -sf ../lib/plumb/plumb ../lib/plumb/plumb-inspect '$(DESTDIR)$(PREFIX)/bin'

# Only what the build made: BUILD may name a folder that holds other things.
clean:
	$(Q)rm -rf $(addprefix $(BUILD)/,$(ARCHES) host lint stage dist pytest.xml plumb-*.tar.gz) \
	    compile_commands.json
