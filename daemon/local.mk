libdaemon_a_SOURCES += \
	daemon/accounting.c daemon/accounting.h daemon/breakpoints.c daemon/breakpoints.h \
	daemon/cgroups.c daemon/cgroups.h daemon/collector.c daemon/collector.h daemon/config.c \
	daemon/config.h daemon/control.c daemon/control.h daemon/governor.c daemon/governor.h \
	daemon/health.c daemon/health.h daemon/intake.c daemon/intake.h daemon/keeper.c \
	daemon/keeper.h daemon/notify.c daemon/notify.h daemon/outbox.c daemon/outbox.h \
	daemon/outlook.c daemon/outlook.h daemon/pace.c daemon/pace.h daemon/privileges.c \
	daemon/privileges.h daemon/scope.c daemon/scope.h daemon/settings.c daemon/settings.h \
	daemon/sharing.c daemon/sharing.h daemon/steward.c daemon/steward.h daemon/tally.c \
	daemon/tally.h daemon/wakeup.c daemon/wakeup.h
unit_tests_SOURCES += \
	tests/unit/governor_test.c tests/unit/outlook_test.c
