if HAVE_GTEST
GUEST_FIXTURE = tests/oprofiled/guest/fake_linux.cc tests/oprofiled/guest/fake_linux.h

bin_recorder_test_SOURCES += $(GUEST_FIXTURE) tests/oprofiled/guest/recording_test.cc

# All that looks at a guest's bytes, built once more with sanitizers.
check_PROGRAMS += bin/guest_memory_test
TESTS += bin/guest_memory_test
bin_guest_memory_test_SOURCES = $(GUEST_FIXTURE) $(GUEST_PARSERS) \
	oprofiled/guest/inspector.cc \
	oprofiled/guest/linux_start.cc \
	oprofiled/guest/module_list.cc \
	oprofiled/guest/page_tables.cc \
	oprofiled/guest/process_map.cc \
	oprofiled/guest/reader_protocol.cc \
	oprofiled/guest/unwind.cc \
	tests/oprofiled/guest/memory_image_test.cc
bin_guest_memory_test_CXXFLAGS = $(AM_CXXFLAGS) $(SANITIZER_FLAGS)
bin_guest_memory_test_LDADD = $(LIBOP) $(GTEST_LIBS)
endif
