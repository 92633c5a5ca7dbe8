libpp_a_SOURCES += \
	pp/archive/archive.c pp/archive/archive.h pp/archive/files.c pp/archive/files.h
