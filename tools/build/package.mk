# dist, install and clean. The archive and the installation hold the same tree.

RELEASE := plumb-$(VERSION)
STAGE := $(BUILD)/stage/$(RELEASE)
HOME_FOLDER := $(DESTDIR)$(PREFIX)/lib/plumb

.PHONY: stage dist install clean

stage: all
	$(Q)tools/build/stage $(BUILD) $(VENDOR) $(STAGE) $(ARCHES)

dist: $(BUILD)/$(RELEASE).tar.gz

$(BUILD)/$(RELEASE).tar.gz: stage
	$(call step,TAR)
	$(Q)tar --create --file=$@ --use-compress-program='gzip -9n' --format=ustar --sort=name \
	    --mtime=@$(or $(SOURCE_DATE_EPOCH),946684800) --owner=0 --group=0 --numeric-owner \
	    -C $(dir $(STAGE)) $(RELEASE)

install: stage
	@printf '  %-7s %s\n' INSTALL '$(DESTDIR)$(PREFIX)'
	$(Q)install -d '$(HOME_FOLDER)' '$(DESTDIR)$(PREFIX)/bin'
	$(Q)cp -R --preserve=mode --remove-destination $(STAGE)/. '$(HOME_FOLDER)'
	$(Q)ln -sf ../lib/plumb/plumb ../lib/plumb/plumb-inspect '$(DESTDIR)$(PREFIX)/bin'

# Only what the build made: BUILD may name a folder that holds other things.
clean:
	$(Q)rm -rf $(addprefix $(BUILD)/,$(ARCHES) host lint stage pytest.xml plumb-*.tar.gz) \
	    compile_commands.json
