package main

// __attribute__((noinline)) void burn(void) { for (volatile long i = 0; i < 200000000; i++); }
import "C"

func callC() {
	C.burn()
}
