libop_libop_a_SOURCES += \
	libop/events/catalog.cc libop/events/catalog.h \
	libop/events/common_events.cc libop/events/common_events.h \
	libop/events/counters.cc libop/events/counters.h \
	libop/events/cpu_identity.cc libop/events/cpu_identity.h \
	libop/events/describe.cc libop/events/describe.h \
	libop/events/event.h \
	libop/events/event_spec.cc libop/events/event_spec.h \
	libop/events/event_table.cc libop/events/event_table.h \
	libop/events/pfm_table.cc libop/events/pfm_table.h \
	libop/events/selection.cc libop/events/selection.h \
	libop/format/cpu_type.cc libop/format/cpu_type.h

LIBOP += $(PFM_LIBS)
