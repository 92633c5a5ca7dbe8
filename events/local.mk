libevents_a_SOURCES += \
	events/available.c events/available.h events/counter.c events/counter.h \
	events/doorbell.c events/doorbell.h events/event.c events/event.h events/features.c \
	events/features.h events/hotplug.c events/hotplug.h events/merge.c events/merge.h \
	events/open.c events/open.h events/pmu.c events/pmu.h events/record.c events/record.h \
	events/refusal.c events/refusal.h events/ring.c events/ring.h events/sampler.h \
	events/sampler/bpf.c events/sampler/bpf.h events/sampler/gauges.c \
	events/sampler/opening.c events/sampler/parts.h events/sampler/rings.c \
	events/sampler/rings.h events/sampler/running.c events/sampler/switches.c \
	events/sampler/switches.h events/spec/breakpoint.c events/spec/breakpoint.h \
	events/spec/generic.c events/spec/generic.h events/spec/parse.c events/spec/parse.h \
	events/spec/terms.c events/spec/terms.h events/spec/tracepoint.c \
	events/spec/tracepoint.h events/spec/vendor.c events/spec/vendor.h
unit_tests_SOURCES += \
	tests/unit/event_test.c tests/unit/merge_test.c
