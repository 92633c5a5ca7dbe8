#include "libcli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "libbase/clock.h"
#include "libbase/text/text.h"

#define INTERVAL (100 * MILLISECOND)
#define BAR "##############################"

static int64_t next_drawing;
static bool is_drawn;

void progress_show(const char *doing, uint64_t done, uint64_t total)
{
	int64_t now = clock_monotonic();
	bool is_first = !next_drawing;

	if (now < next_drawing)
		return;
	next_drawing = now + INTERVAL;
	if (is_first || !isatty(STDERR_FILENO))
		return;
	double share = total ? (double)MIN(done, total) / (double)total : 0;

	if (total)
		fprintf(stderr, "\r%s [%-*.*s] %3.0f%%\033[K", doing, (int)strlen(BAR),
			(int)(share * (double)strlen(BAR)), BAR, 100 * share);
	else
		fprintf(stderr, "\r%s %s\033[K", doing, show_bytes(done).text);
	is_drawn = true;
}

void progress_end(void)
{
	if (is_drawn)
		fputs("\r\033[K", stderr);
	is_drawn = false;
}
