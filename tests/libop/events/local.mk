if HAVE_GTEST
check_PROGRAMS += bin/events_test
TESTS += bin/events_test
bin_events_test_SOURCES = \
	tests/libop/events/catalog_test.cc \
	tests/libop/events/reference_test.cc
bin_events_test_LDADD = $(TEST_LIBS)
endif
