libdaemon_a_SOURCES += \
	daemon/accounting.c daemon/accounting.h daemon/cgroups.c daemon/cgroups.h \
	daemon/collector.c daemon/collector.h daemon/control.c daemon/control.h daemon/health.c \
	daemon/health.h daemon/keeper.c daemon/keeper.h daemon/pace.c daemon/pace.h \
	daemon/privileges.c daemon/privileges.h daemon/scope.c daemon/scope.h daemon/settings.c \
	daemon/settings.h daemon/steward.c daemon/steward.h
