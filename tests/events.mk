EXTRA_DIST += tests/arm64

if HAVE_GTEST
check_PROGRAMS += bin/events_test
TESTS += bin/events_test
bin_events_test_SOURCES = \
	tests/libop/events/catalog_test.cc \
	tests/libop/events/reference_test.cc \
	tests/oprofiled/ocount_report_test.cc \
	tests/oprofiled/source/perf/clock_test.cc \
	tests/oprofiled/source/perf/libpfm_test.cc \
	tests/oprofiled/source/perf/perf_event_test.cc \
	tests/oprofiled/source/perf/ring_test.cc
bin_events_test_LDADD = $(LIBOPERF) $(TEST_LIBS)
endif
