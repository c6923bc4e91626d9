oprofiled_librecorder_a_SOURCES += \
	oprofiled/attribute/guest_images.cc oprofiled/attribute/guest_images.h \
	oprofiled/guest/guest_kernel.h \
	oprofiled/guest/guest_kernels.cc oprofiled/guest/guest_kernels.h \
	oprofiled/guest/guest_task.h \
	oprofiled/guest/inspector.cc oprofiled/guest/inspector.h \
	oprofiled/guest/module_list.cc oprofiled/guest/module_list.h \
	oprofiled/guest/process_map.cc oprofiled/guest/process_map.h \
	oprofiled/guest/reader_process.cc oprofiled/guest/reader_process.h \
	oprofiled/guest/reader_protocol.cc oprofiled/guest/reader_protocol.h \
	oprofiled/guest/unwind.cc oprofiled/guest/unwind.h \
	oprofiled/source/owned_sample.h \
	oprofiled/source/xen/guest_memory.h \
	oprofiled/store/sample_tree.cc oprofiled/store/sample_tree.h

# The parsers of a guest's tables are in this program alone.
GUEST_PARSERS = \
	oprofiled/guest/btf.cc oprofiled/guest/btf.h \
	oprofiled/guest/kallsyms.cc oprofiled/guest/kallsyms.h \
	oprofiled/guest/kernel_tables.cc oprofiled/guest/kernel_tables.h \
	oprofiled/guest/orc.cc oprofiled/guest/orc.h
plugin_PROGRAMS += bin/op-guest-reader
bin_op_guest_reader_SOURCES = $(GUEST_PARSERS) oprofiled/guest/reader_main.cc
bin_op_guest_reader_LDADD = $(LIBRECORDER)
