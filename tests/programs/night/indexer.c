/* A batch job whose time goes to memset(). It runs for the seconds that its argument gives. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char table[1 << 22];

__attribute__((noinline)) static void clear_table(int mark)
{
	memset(table, mark, sizeof(table));
	__asm__ volatile("" : : "r"(table) : "memory");
}

int main(int argc, char **argv)
{
	time_t end = time(NULL) + (argc > 1 ? strtol(argv[1], NULL, 10) : 0);

	for (int mark = 0; time(NULL) < end; mark++)
		clear_table(mark);
	return 0;
}
