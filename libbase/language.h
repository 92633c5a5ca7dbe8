/* The languages whose own frames Everprof reads. */
#pragma once

#ifndef __bpf__
#include "libbase/util.h"
#endif

enum language {
	LANGUAGE_PYTHON,
	LANGUAGE_RUBY,
	LANGUAGE_PHP,
	LANGUAGE_PERL,
	LANGUAGE_JAVA, /* any language of the JVM */
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_COUNT
};

#define ALL_LANGUAGES ((1U << LANGUAGE_COUNT) - 1)

/* As in --runtimes. In brackets, a name is the path of that language's images. */
static const char *const language_names[LANGUAGE_COUNT] = { "python", "ruby", "php",
							    "perl",   "java", "javascript" };
