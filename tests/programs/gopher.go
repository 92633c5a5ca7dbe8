// Spends its time in a function that has no frame, below one that has. Without an
// argument, it takes only a few instructions.
package main

import (
	"os"
	"runtime"
	"time"
)

var sink int

// The stepper follows the first thread only.
func init() {
	runtime.LockOSThread()
}

//go:noinline
func leaf(n, rounds int) int {
	for i := 0; i < rounds; i++ {
		n = n*31 + i
	}
	return n
}

// It has no check of its stack, at which the scheduler could stop it.
//
//go:noinline
//go:nosplit
func middle(rounds int) {
	for i := 0; i < rounds; i++ {
		sink += leaf(sink, rounds)
	}
}

func main() {
	middle(3)
	for start := time.Now(); len(os.Args) > 1 && time.Since(start) < 400*time.Millisecond; {
		middle(1000)
	}
}
