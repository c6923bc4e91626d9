EXTRA_DIST += tests/bench/common.bash tests/bench/recorder.bash tests/bench/reports.bash \
	tests/bench/scale.bash tests/bench/measure.c

# Built by scripts/bench.
EXTRA_PROGRAMS = bin/bench-session bin/bench-replay
CLEANFILES += $(EXTRA_PROGRAMS)
bin_bench_session_SOURCES = tests/bench/session.cc
bin_bench_session_LDADD = $(LIBOP)
bin_bench_replay_SOURCES = tests/bench/replay.cc
bin_bench_replay_LDADD = $(LIBRECORDER)
