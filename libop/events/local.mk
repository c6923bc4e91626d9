libop_libop_a_SOURCES += \
	libop/events/catalog.cc libop/events/catalog.h \
	libop/events/cpu_identity.cc libop/events/cpu_identity.h \
	libop/events/describe.cc libop/events/describe.h \
	libop/events/event.h \
	libop/format/cpu_type.cc libop/format/cpu_type.h
