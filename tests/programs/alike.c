/* Code whose names are easily mistaken. Usage: alike folded|stubs|bare */
#include <string.h>

volatile unsigned long total;

/* A linker may fold these two into one. */
__attribute__((noinline)) void idle_twin(unsigned long count)
{
	while (count--)
		total += count;
}

__attribute__((noinline)) void running_twin(unsigned long count)
{
	while (count--)
		total += count;
}

void without_size(void);
#if defined __x86_64__ || defined __i386__
__asm__(".text\n.globl without_size\nwithout_size: mov $100, %eax\n1: dec %eax\njnz 1b\nret");
#else
__asm__(".text\n.globl without_size\nwithout_size: mov w0, 100\n"
	"1: subs w0, w0, 1\nb.ne 1b\nret");
#endif

int main(int argc, char **argv)
{
	if (argc != 2)
		idle_twin((unsigned long)argc);
	else if (*argv[1] == 'f')
		running_twin(50UL * (unsigned long)argc);
	else if (*argv[1] == 'b')
		without_size();
	for (int i = 0; argc == 2 && *argv[1] == 's' && i < 20; i++)
		total += strlen(argv[1] + i % 2);
	return 0;
}
