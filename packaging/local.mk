# What is installed beside the programs. Every name goes through --program-prefix and its kin.
programs_for_users = ocount opannotate oparchive opcontrol operf opgprof ophelp opimport opreport
EXTRA_DIST += debian packaging/completion.bash packaging/oprofile-ng.spec \
	packaging/oprofile.service.in

if WITH_SYSTEMD
systemdsystemunit_DATA = packaging/oprofile.service
CLEANFILES += packaging/oprofile.service
packaging/oprofile.service: packaging/oprofile.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) packaging && program=`echo opcontrol | $(SED) '$(transform)'` && \
	$(SED) "s|@opcontrol[@]|$(bindir)/$$program|" $(srcdir)/packaging/oprofile.service.in >$@
endif

if WITH_DKMS
dkmsdir = $(prefix)/src/$(PACKAGE)-$(VERSION)
dkms_DATA = \
	kernel-module/Kbuild kernel-module/abi.h kernel-module/device.c kernel-module/device.h \
	kernel-module/dkms.conf kernel-module/main.c kernel-module/rings.c kernel-module/rings.h \
	kernel-module/trace.h kernel-module/xenoprof.h
endif

if WITH_COMPLETION
install-data-hook:
	$(MKDIR_P) '$(DESTDIR)$(bashcompletiondir)'
	for program in $(programs_for_users); do \
	  $(INSTALL_DATA) $(srcdir)/packaging/completion.bash \
	    "$(DESTDIR)$(bashcompletiondir)/`echo $$program | $(SED) '$(transform)'`" || exit; \
	done

uninstall-hook:
	for program in $(programs_for_users); do \
	  rm -f "$(DESTDIR)$(bashcompletiondir)/`echo $$program | $(SED) '$(transform)'`"; \
	done
endif
