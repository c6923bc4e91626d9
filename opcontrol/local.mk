oprofilelibexec_PROGRAMS += bin/opcontrol-main
bin_opcontrol_main_SOURCES = \
	opcontrol/command.cc opcontrol/command.h \
	opcontrol/controller.cc opcontrol/controller.h \
	opcontrol/daemon_process.cc opcontrol/daemon_process.h \
	opcontrol/module.cc opcontrol/module.h \
	opcontrol/opcontrol.cc \
	opcontrol/saved_settings.cc opcontrol/saved_settings.h \
	opcontrol/setting_options.cc opcontrol/setting_options.h \
	opcontrol/status.cc opcontrol/status.h
bin_opcontrol_main_LDADD = $(LIBOP)

# The launcher exists twice: for the build tree, and to be installed.
EXTRA_DIST += opcontrol/launcher.in
noinst_DATA += bin/opcontrol
bin_SCRIPTS += opcontrol/opcontrol
CLEANFILES += bin/opcontrol opcontrol/opcontrol
write_launcher = $(MKDIR_P) $(@D) && \
	$(SED) "s|@directory[@]|$$directory|; s|opcontrol-main|$$program|" \
	$(srcdir)/opcontrol/launcher.in >$@ && chmod +x $@
bin/opcontrol: opcontrol/launcher.in Makefile
	$(AM_V_GEN)directory='$(abs_top_builddir)/bin' program=opcontrol-main; $(write_launcher)
opcontrol/opcontrol: opcontrol/launcher.in Makefile
	$(AM_V_GEN)directory='$(oprofilelibexecdir)' \
	program=`echo opcontrol-main | $(SED) '$(transform)'`; $(write_launcher)
