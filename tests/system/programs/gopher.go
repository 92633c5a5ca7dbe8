// Spends its time in a function that has no frame, below one that has.
package main

import "time"

var sink int

//go:noinline
func leaf(n int) int {
	for i := 0; i < 1000; i++ {
		n = n*31 + i
	}
	return n
}

//go:noinline
func middle() {
	for i := 0; i < 1000; i++ {
		sink += leaf(sink)
	}
}

func main() {
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		middle()
	}
}
