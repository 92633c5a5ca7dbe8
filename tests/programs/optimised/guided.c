/* A program whose every branch is known. Built twice, it has two static functions of one name. */
#define KEPT __attribute__((noinline))

static KEPT int helper(int number)
{
	return number % 3 ? number * 7 : number / 5;
}

#ifdef OTHER

int other(int number);

int other(int number)
{
	return helper(number + 1) + 1;
}

#else

int other(int number);

static volatile int sink;

static KEPT int depth(int number)
{
	if (number) {
		sink = depth(number - 1);
		sink++;
	}
	return number;
}

int main(void)
{
	for (volatile int i = 0; i < 120; i++) {
		sink = helper(i); /* always */
		if (i % 4 == 0)
			sink = other(i); /* a quarter */
		if (i > 1000)
			sink = depth(50); /* never */
		switch (i % 6) {
		case 0:
			sink += 3;
			/* fall through */
		case 1:
			sink *= 5;
			break;
		case 2:
			sink ^= 9;
			break;
		case 3:
			sink -= depth(i % 4);
			break;
		case 4:
			sink |= 2;
			break;
		default:
			break;
		}
	}
	return 0;
}

#endif
