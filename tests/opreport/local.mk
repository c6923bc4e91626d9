EXTRA_DIST += tests/compat tests/opreport/programs tests/opreport/page

check_PROGRAMS += bin/make-samples
bin_make_samples_SOURCES = tests/opreport/make_samples.cc
bin_make_samples_LDADD = $(LIBOP)

check_PROGRAMS += bin/replay-samples
bin_replay_samples_SOURCES = tests/opreport/replay_samples.cc
bin_replay_samples_LDADD = $(LIBRECORDER)

if HAVE_GTEST
check_PROGRAMS += bin/opreport_test
TESTS += bin/opreport_test
bin_opreport_test_SOURCES = \
	tests/opreport/render_test.cc \
	tests/opreport/select_test.cc \
	tests/opreport/symbols_test.cc
bin_opreport_test_LDADD = tests/libsupport.a $(LIBREPORT) $(GTEST_LIBS)

bin_recorder_test_SOURCES += tests/oprofiled/attribute/tasks_test.cc
bin_libop_test_SOURCES += tests/libop/base/progress_test.cc tests/libop/format/abi_test.cc \
	tests/libop/table/table_test.cc
endif
