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
	libop/base/text.cc libop/base/text.h \
	libop/base/unique_fd.h \
	libop/elf/elf_file.cc libop/elf/elf_file.h \
	libop/format/sample_file.cc libop/format/sample_file.h \
	libop/format/sample_header.cc libop/format/sample_header.h \
	libop/format/sample_path.cc libop/format/sample_path.h \
	libop/format/sample_table.cc libop/format/sample_table.h \
	libop/platform/machine.cc libop/platform/machine.h \
	libop/session/layout.h \
	libop/session/ledger.cc libop/session/ledger.h \
	libop/session/manifest.cc libop/session/manifest.h \
	libop/session/side_file.cc libop/session/side_file.h \
	libop/session/system_paths.h

LIBOP = libop/libop.a $(POPT_LIBS) $(FMT_LIBS) $(LIBELF_LIBS) $(BOOST_LIBS)
