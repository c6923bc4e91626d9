EXTRA_DIST += tests/fuzz/main.cc tests/sanitized.mk

if HAVE_GTEST
check_PROGRAMS += bin/properties_test
TESTS += bin/properties_test
bin_properties_test_SOURCES = $(GUEST_FIXTURE) $(GUEST_PARSERS) \
	tests/fuzz/binary_targets.cc \
	tests/fuzz/guest_target.cc \
	tests/fuzz/properties_test.cc \
	tests/fuzz/targets.h \
	tests/fuzz/text_targets.cc
bin_properties_test_LDADD = oprofiled/librecorder.a tests/libsupport.a $(LIBREPORT) $(GTEST_LIBS)
endif
