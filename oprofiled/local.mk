noinst_LIBRARIES += oprofiled/librecorder.a
oprofiled_librecorder_a_SOURCES = \
	oprofiled/attribute/attributor.cc oprofiled/attribute/attributor.h \
	oprofiled/attribute/backends.cc oprofiled/attribute/backends.h \
	oprofiled/attribute/guest_map.cc oprofiled/attribute/guest_map.h \
	oprofiled/attribute/kernel_map.cc oprofiled/attribute/kernel_map.h \
	oprofiled/attribute/mapped_file.cc oprofiled/attribute/mapped_file.h \
	oprofiled/attribute/module_map.cc oprofiled/attribute/module_map.h \
	oprofiled/attribute/processes.cc oprofiled/attribute/processes.h \
	oprofiled/attribute/shortcuts.h \
	oprofiled/attribute/unwinder.cc oprofiled/attribute/unwinder.h \
	oprofiled/attribute/user_images.cc oprofiled/attribute/user_images.h \
	oprofiled/attribute/xen_map.cc oprofiled/attribute/xen_map.h \
	oprofiled/guest/linux_start.cc oprofiled/guest/linux_start.h \
	oprofiled/guest/page_tables.cc oprofiled/guest/page_tables.h \
	oprofiled/plan.cc oprofiled/plan.h \
	oprofiled/recorder.cc oprofiled/recorder.h \
	oprofiled/recording.cc oprofiled/recording.h \
	oprofiled/source/guest_title.h \
	oprofiled/source/perf/build_id_probe.cc oprofiled/source/perf/build_id_probe.h \
	oprofiled/source/perf/cgroup.cc oprofiled/source/perf/cgroup.h \
	oprofiled/source/perf/channel.cc oprofiled/source/perf/channel.h \
	oprofiled/source/perf/counters.cc oprofiled/source/perf/counters.h \
	oprofiled/source/perf/cpus.cc oprofiled/source/perf/cpus.h \
	oprofiled/source/perf/escapes.cc oprofiled/source/perf/escapes.h \
	oprofiled/source/perf/health.cc oprofiled/source/perf/health.h \
	oprofiled/source/perf/newer_abi.h \
	oprofiled/source/perf/perf_config.h \
	oprofiled/source/perf/perf_event.cc oprofiled/source/perf/perf_event.h \
	oprofiled/source/perf/perf_filter.h \
	oprofiled/source/perf/perf_source.cc oprofiled/source/perf/perf_source.h \
	oprofiled/source/perf/records.cc oprofiled/source/perf/records.h \
	oprofiled/source/perf/relay.h \
	oprofiled/source/perf/ring.cc oprofiled/source/perf/ring.h \
	oprofiled/source/perf/ring_merge.cc oprofiled/source/perf/ring_merge.h \
	oprofiled/source/perf/running_time.cc oprofiled/source/perf/running_time.h \
	oprofiled/source/perf/sampling_clock.cc oprofiled/source/perf/sampling_clock.h \
	oprofiled/source/proc_maps.cc oprofiled/source/proc_maps.h \
	oprofiled/source/sample.h \
	oprofiled/source/sample_source.h \
	oprofiled/source/xen/guest_poller.cc oprofiled/source/xen/guest_poller.h \
	oprofiled/source/xen/guest_tracker.cc oprofiled/source/xen/guest_tracker.h \
	oprofiled/source/xen/hypervisor.h \
	oprofiled/source/xen/poll_source.cc oprofiled/source/xen/poll_source.h \
	oprofiled/source/xen/xenoprof_abi.h \
	oprofiled/source/xen/xenoprof_counter.cc oprofiled/source/xen/xenoprof_counter.h \
	oprofiled/source/xen/xenoprof_session.cc oprofiled/source/xen/xenoprof_session.h \
	oprofiled/source/xen/xenoprof_source.cc oprofiled/source/xen/xenoprof_source.h \
	oprofiled/store/batch.cc oprofiled/store/batch.h \
	oprofiled/store/breakdowns.cc oprofiled/store/breakdowns.h \
	oprofiled/store/hit_counts.cc oprofiled/store/hit_counts.h \
	oprofiled/store/image.h \
	oprofiled/store/jit_maps.cc oprofiled/store/jit_maps.h \
	oprofiled/store/journals.cc oprofiled/store/journals.h \
	oprofiled/store/manifest_keeper.cc oprofiled/store/manifest_keeper.h \
	oprofiled/store/sample_files.cc oprofiled/store/sample_files.h \
	oprofiled/store/session_store.cc oprofiled/store/session_store.h \
	oprofiled/store/session_writer.cc oprofiled/store/session_writer.h \
	oprofiled/store/snapshot_trim.cc oprofiled/store/snapshot_trim.h \
	oprofiled/xen_sources.cc oprofiled/xen_sources.h \
	oprofiled/xen_survey.cc oprofiled/xen_survey.h
include oprofiled/source/kvm/local.mk
include oprofiled/source/xen/local.mk
LIBRECORDER = oprofiled/librecorder.a $(LIBOP)

bin_PROGRAMS += bin/oprofiled
bin_oprofiled_SOURCES = \
	oprofiled/daemon/check.cc oprofiled/daemon/check.h \
	oprofiled/daemon/control_server.cc oprofiled/daemon/control_server.h \
	oprofiled/daemon/daemon.cc oprofiled/daemon/daemon.h \
	oprofiled/daemon/detach.cc oprofiled/daemon/detach.h \
	oprofiled/daemon/joining.cc oprofiled/daemon/joining.h \
	oprofiled/daemon/legacy_files.cc oprofiled/daemon/legacy_files.h \
	oprofiled/daemon/log.cc oprofiled/daemon/log.h \
	oprofiled/daemon/options.cc oprofiled/daemon/options.h \
	oprofiled/daemon/rotation.cc oprofiled/daemon/rotation.h \
	oprofiled/oprofiled.cc
bin_oprofiled_LDADD = $(LIBRECORDER)

if HAVE_XEN
plugin_PROGRAMS += bin/xenctrl.so
bin_xenctrl_so_SOURCES = oprofiled/source/xen/xenctrl_plugin.cc
bin_xenctrl_so_CXXFLAGS = $(AM_CXXFLAGS) $(XEN_CFLAGS) -fPIC
bin_xenctrl_so_LDFLAGS = $(AM_LDFLAGS) -shared
bin_xenctrl_so_LDADD = $(XEN_LIBS)
endif
