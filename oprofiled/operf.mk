# The two tools that measure one run, with no daemon.
noinst_LIBRARIES += oprofiled/liboperf.a
oprofiled_liboperf_a_SOURCES = \
	oprofiled/ocount_report.cc oprofiled/ocount_report.h \
	oprofiled/operf_options.cc oprofiled/operf_options.h \
	oprofiled/operf_session.cc oprofiled/operf_session.h \
	oprofiled/operf_workload.cc oprofiled/operf_workload.h
LIBOPERF = oprofiled/liboperf.a $(LIBRECORDER)

bin_PROGRAMS += bin/operf bin/ocount
bin_operf_SOURCES = oprofiled/operf.cc
bin_operf_LDADD = $(LIBOPERF)
bin_ocount_SOURCES = oprofiled/ocount.cc
bin_ocount_LDADD = $(LIBOPERF)
