# One non-recursive build. Each folder lists its own files in local.mk.
# Programs are linked into bin/, where they find each other without being installed.

oprofiledatadir = $(datadir)/$(data_folder)
oprofilelibexecdir = $(libexecdir)/oprofile
plugindir = $(libdir)/oprofile

AM_CPPFLAGS = -I$(top_srcdir) $(POPT_CFLAGS) $(FMT_CFLAGS) $(LIBELF_CFLAGS) $(JSON_CFLAGS) \
	$(GTEST_CFLAGS) -DOP_BINDIR='"$(bindir)"' -DOP_DATADIR='"$(oprofiledatadir)"' \
	-DOP_PLUGINDIR='"$(plugindir)"'
AM_CXXFLAGS = $(WARNING_FLAGS) -pthread
AM_CFLAGS = $(WARNING_FLAGS)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

bin_PROGRAMS =
bin_SCRIPTS =
oprofilelibexec_PROGRAMS =
plugin_PROGRAMS =
noinst_LIBRARIES =
noinst_DATA =
check_PROGRAMS =
check_LIBRARIES =
TESTS =
CLEANFILES =
EXTRA_DIST = .clang-format .clang-tidy .ci DEVELOPERS.md README.md docs kernel-module scripts

include libop/local.mk
include opreport/local.mk
include libop/events/local.mk
include events/local.mk
include opcontrol/local.mk
include opcontrol/ophelp.mk
include oprofiled/local.mk
include oprofiled/guest/local.mk
include oprofiled/operf.mk
include docs/local.mk
include packaging/local.mk
include tests/local.mk
include tests/oprofiled/guest/local.mk
include tests/events.mk
include tests/opreport/local.mk
include tests/fuzz/local.mk
include tests/bench/local.mk

# Marks bin/ as a build tree: see libop/base/installation.h.
noinst_DATA += bin/source-tree
CLEANFILES += bin/source-tree
bin/source-tree:
	$(AM_V_GEN)$(MKDIR_P) bin && rm -f $@ && $(LN_S) '$(abs_top_srcdir)' $@

.PHONY: test-programs print-compile-flags print-libraries
# In turn, as `all` runs a make of its own, which would build the same objects at the same time.
test-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) -s $(check_PROGRAMS)
print-compile-flags:
	@printf '%s\n' -std=gnu++20 $(DEFS) -I$(abs_top_builddir) -I$(abs_top_srcdir) $(AM_CPPFLAGS)
print-libraries:
	@echo $(BASE_LIBS) $(PFM_LIBS) $(REPORT_LIBS) $(GTEST_LIBS) $(LIBS)
