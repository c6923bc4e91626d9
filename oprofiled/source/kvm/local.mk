oprofiled_librecorder_a_SOURCES += \
	oprofiled/source/kvm/kvm_source.cc oprofiled/source/kvm/kvm_source.h \
	oprofiled/source/kvm/timer_exits.cc oprofiled/source/kvm/timer_exits.h \
	oprofiled/source/kvm/tracepoints.cc oprofiled/source/kvm/tracepoints.h \
	oprofiled/source/kvm/vmm.cc oprofiled/source/kvm/vmm.h \
	oprofiled/source/kvm/vmm_memory.cc oprofiled/source/kvm/vmm_memory.h
