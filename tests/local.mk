# Unit tests mirror the source folders. Tests of whole programs are run by scripts/test.
EXTRA_DIST += tests/hardware tests/system tests/lab tests/workloads

if HAVE_GTEST
check_LIBRARIES += tests/libsupport.a
tests_libsupport_a_SOURCES = tests/support/scratch.cc tests/support/scratch.h
TEST_LIBS = tests/libsupport.a $(LIBOP) $(GTEST_LIBS)

check_PROGRAMS += bin/libop_test
TESTS += bin/libop_test
bin_libop_test_SOURCES = \
	tests/libop/base/text_test.cc \
	tests/libop/elf/kernel_image_test.cc \
	tests/libop/format/sample_file_test.cc \
	tests/libop/format/sample_path_test.cc \
	tests/libop/platform/pacing_test.cc \
	tests/libop/platform/source_choice_test.cc \
	tests/libop/platform/xen_counters_test.cc \
	tests/libop/session/journals_test.cc \
	tests/libop/session/settings_test.cc \
	tests/libop/session/side_files_test.cc
bin_libop_test_LDADD = $(TEST_LIBS)

check_PROGRAMS += bin/recorder_test
TESTS += bin/recorder_test
bin_recorder_test_SOURCES = \
	tests/oprofiled/attribute/kernels_test.cc \
	tests/oprofiled/attribute/processes_test.cc \
	tests/oprofiled/guest/linux_start_test.cc \
	tests/oprofiled/hit_counts_test.cc \
	tests/oprofiled/recorder_test.cc \
	tests/oprofiled/source/xen/active_domains_test.cc \
	tests/oprofiled/source/xen/polling_test.cc \
	tests/oprofiled/source/xen/vpmu_test.cc \
	tests/oprofiled/source/xen/xenoprof_test.cc \
	tests/support/fake_xen.h \
	tests/support/guest_sink.h \
	tests/support/opreport.h
bin_recorder_test_LDADD = oprofiled/librecorder.a $(TEST_LIBS)
endif
