noinst_LIBRARIES += libop/libop.a
libop_libop_a_SOURCES = \
	libop/base/bytes.h \
	libop/base/command_line.cc libop/base/command_line.h \
	libop/base/directory.cc libop/base/directory.h \
	libop/base/error.cc libop/base/error.h \
	libop/base/file_lock.cc libop/base/file_lock.h \
	libop/base/files.cc libop/base/files.h \
	libop/base/installation.cc libop/base/installation.h \
	libop/base/mapping.cc libop/base/mapping.h \
	libop/base/program.cc libop/base/program.h \
	libop/base/progress.cc libop/base/progress.h \
	libop/base/spawn.cc libop/base/spawn.h \
	libop/base/system_calls.cc libop/base/system_calls.h \
	libop/base/text.cc libop/base/text.h \
	libop/base/unique_fd.h \
	libop/base/utf8.cc libop/base/utf8.h \
	libop/elf/eh_frame.cc libop/elf/eh_frame.h \
	libop/elf/elf_file.cc libop/elf/elf_file.h \
	libop/elf/frame_rules.cc libop/elf/frame_rules.h \
	libop/elf/kernel_image.cc libop/elf/kernel_image.h \
	libop/elf/snapshot.cc libop/elf/snapshot.h \
	libop/elf/symbol_list.cc libop/elf/symbol_list.h \
	libop/elf/unwind_table.cc libop/elf/unwind_table.h \
	libop/format/abi.cc libop/format/abi.h \
	libop/format/sample_file.cc libop/format/sample_file.h \
	libop/format/sample_header.cc libop/format/sample_header.h \
	libop/format/sample_path.cc libop/format/sample_path.h \
	libop/format/sample_table.cc libop/format/sample_table.h \
	libop/platform/machine.cc libop/platform/machine.h \
	libop/platform/pacing.cc libop/platform/pacing.h \
	libop/platform/source_choice.cc libop/platform/source_choice.h \
	libop/platform/xen_counters.cc libop/platform/xen_counters.h \
	libop/session/access.cc libop/session/access.h \
	libop/session/control.cc libop/session/control.h \
	libop/session/daemonrc.cc libop/session/daemonrc.h \
	libop/session/guest_list.cc libop/session/guest_list.h \
	libop/session/housekeeping.cc libop/session/housekeeping.h \
	libop/session/layout.h \
	libop/session/ledger.cc libop/session/ledger.h \
	libop/session/manifest.cc libop/session/manifest.h \
	libop/session/oprofilefs.cc libop/session/oprofilefs.h \
	libop/session/settings.cc libop/session/settings.h \
	libop/session/side_file.cc libop/session/side_file.h \
	libop/session/stack_table.cc libop/session/stack_table.h \
	libop/session/system_paths.h \
	libop/session/task_counts.cc libop/session/task_counts.h \
	libop/session/timeline.cc libop/session/timeline.h \
	libop/table/table.cc libop/table/table.h

BASE_LIBS = $(POPT_LIBS) $(FMT_LIBS) $(LIBELF_LIBS) $(BOOST_LIBS)
LIBOP = libop/libop.a $(BASE_LIBS)

# It holds the configured folders.
installation_object = libop/base/installation.$(OBJEXT)
$(installation_object): Makefile
