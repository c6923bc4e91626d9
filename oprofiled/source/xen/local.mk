# The sources on Xen's counters, active domains, and the plug-ins that hold Xen's libraries.
oprofiled_librecorder_a_SOURCES += \
	kernel-module/abi.h \
	oprofiled/source/xen/active_domains.cc oprofiled/source/xen/active_domains.h \
	oprofiled/source/xen/active_guest.cc oprofiled/source/xen/active_guest.h \
	oprofiled/source/xen/claim.cc oprofiled/source/xen/claim.h \
	oprofiled/source/xen/counter_source.h \
	oprofiled/source/xen/invitation.cc oprofiled/source/xen/invitation.h \
	oprofiled/source/xen/module_rings.cc \
	oprofiled/source/xen/own_rings.cc oprofiled/source/xen/own_rings.h \
	oprofiled/source/xen/passive_guests.cc oprofiled/source/xen/passive_guests.h \
	oprofiled/source/xen/plugins.cc \
	oprofiled/source/xen/pmu_tagger.h \
	oprofiled/source/xen/vpmu_mode.cc oprofiled/source/xen/vpmu_mode.h \
	oprofiled/source/xen/vpmu_source.cc oprofiled/source/xen/vpmu_source.h \
	oprofiled/source/xen/xen_store.h \
	oprofiled/source/xen/xenoprof_calls.h \
	oprofiled/source/xen/xenoprof_rings.cc oprofiled/source/xen/xenoprof_rings.h

if HAVE_XEN
plugin_PROGRAMS += bin/xenstore.so
bin_xenstore_so_SOURCES = oprofiled/source/xen/xenstore_plugin.cc
bin_xenstore_so_CXXFLAGS = $(AM_CXXFLAGS) $(XEN_CFLAGS) -fPIC
bin_xenstore_so_LDFLAGS = $(AM_LDFLAGS) -shared
bin_xenstore_so_LDADD = $(XEN_LIBS)
endif

if HAVE_BPF
plugin_PROGRAMS += bin/vpmu.so
bin_vpmu_so_SOURCES = oprofiled/source/xen/vpmu_plugin.cc
bin_vpmu_so_CXXFLAGS = $(AM_CXXFLAGS) $(BPF_CFLAGS) -fPIC
bin_vpmu_so_LDFLAGS = $(AM_LDFLAGS) -shared
bin_vpmu_so_LDADD = $(BPF_LIBS)
endif
