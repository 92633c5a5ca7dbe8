libevents_a_SOURCES += \
	events/bpf.c events/bpf.h events/doorbell.c events/doorbell.h events/event.c \
	events/event.h events/merge.c events/merge.h events/open.c events/open.h events/record.c \
	events/record.h events/ring.c events/ring.h events/rings.c events/rings.h \
	events/sampler.c events/sampler.h events/switches.c events/switches.h
unit_tests_SOURCES += \
	tests/unit/merge_test.c
