# The two tools that measure one run, with no daemon.
noinst_LIBRARIES += oprofiled/liboperf.a
oprofiled_liboperf_a_SOURCES = \
	oprofiled/ocount_counters.cc oprofiled/ocount_counters.h \
	oprofiled/ocount_domains.cc oprofiled/ocount_domains.h \
	oprofiled/ocount_estimates.cc oprofiled/ocount_estimates.h \
	oprofiled/ocount_kvm.cc oprofiled/ocount_kvm.h \
	oprofiled/ocount_meter.cc oprofiled/ocount_meter.h \
	oprofiled/ocount_own_cpus.cc oprofiled/ocount_own_cpus.h \
	oprofiled/ocount_report.cc oprofiled/ocount_report.h \
	oprofiled/ocount_xen.cc oprofiled/ocount_xen.h \
	oprofiled/operf_options.cc oprofiled/operf_options.h \
	oprofiled/operf_session.cc oprofiled/operf_session.h \
	oprofiled/operf_workload.cc oprofiled/operf_workload.h
LIBOPERF = oprofiled/liboperf.a $(LIBRECORDER)

bin_PROGRAMS += bin/operf bin/ocount
bin_operf_SOURCES = oprofiled/operf.cc
bin_operf_LDADD = $(LIBOPERF)
bin_ocount_SOURCES = oprofiled/ocount.cc
bin_ocount_LDADD = $(LIBOPERF)

if HAVE_GTEST
check_PROGRAMS += bin/domains_test
TESTS += bin/domains_test
bin_domains_test_SOURCES = \
	tests/oprofiled/ocount_domains_test.cc \
	tests/oprofiled/ocount_simulation_test.cc \
	tests/oprofiled/simulated_host.cc tests/oprofiled/simulated_host.h \
	tests/oprofiled/source/kvm/kvm_test.cc \
	tests/support/fake_proc.h
bin_domains_test_LDADD = $(LIBOPERF) $(TEST_LIBS)
endif
