GUEST_FIXTURE = tests/oprofiled/guest/fake_linux.cc tests/oprofiled/guest/fake_linux.h

if HAVE_GTEST
bin_recorder_test_SOURCES += $(GUEST_FIXTURE) $(GUEST_PARSERS) \
	tests/oprofiled/guest/memory_image_test.cc \
	tests/oprofiled/guest/recording_test.cc
endif
