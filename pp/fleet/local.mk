libpp_a_SOURCES += \
	pp/fleet/address.c pp/fleet/address.h pp/fleet/client.c pp/fleet/client.h pp/fleet/cover.c \
	pp/fleet/entries.c pp/fleet/entries.h pp/fleet/filter.c pp/fleet/fleet.c pp/fleet/fleet.h \
	pp/fleet/http.c pp/fleet/http.h pp/fleet/inquiry.h pp/fleet/push/accounts.c \
	pp/fleet/push/accounts.h pp/fleet/push/batch.c pp/fleet/push/batch.h \
	pp/fleet/push/position.c pp/fleet/push/position.h pp/fleet/push/queue.c \
	pp/fleet/push/queue.h pp/fleet/push/relay.c pp/fleet/push/relay.h pp/fleet/push/wire.c \
	pp/fleet/push/wire.h pp/fleet/rowbinary.h pp/fleet/schema.c pp/fleet/schema.h \
	pp/fleet/slices.c pp/fleet/slices.h pp/fleet/sum.c
