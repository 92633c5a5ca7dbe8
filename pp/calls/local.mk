libpp_a_SOURCES += \
	pp/calls/flame.c pp/calls/flame.h pp/calls/folded.c pp/calls/folded.h pp/calls/stacks.c \
	pp/calls/stacks.h pp/calls/tree.c pp/calls/tree.h
