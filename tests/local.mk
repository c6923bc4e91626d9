# Unit tests mirror the source folders. Tests of whole programs are run by scripts/test.
EXTRA_DIST += tests/system tests/lab

if HAVE_GTEST
check_LIBRARIES += tests/libsupport.a
tests_libsupport_a_SOURCES = tests/support/scratch.cc tests/support/scratch.h
TEST_LIBS = tests/libsupport.a $(LIBOP) $(GTEST_LIBS)

check_PROGRAMS += bin/libop_test
TESTS += bin/libop_test
bin_libop_test_SOURCES = \
	tests/libop/base/text_test.cc \
	tests/libop/format/sample_file_test.cc \
	tests/libop/format/sample_path_test.cc \
	tests/libop/session/side_files_test.cc
bin_libop_test_LDADD = $(TEST_LIBS)
endif
