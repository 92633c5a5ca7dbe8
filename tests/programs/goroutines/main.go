// Has the runtime grow stacks, describe a stack and call C, each on the thread's own stack.
package main

import (
	"runtime"
	"time"
)

//go:noinline
func descend(depth int) int {
	var room [100]int
	room[depth] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + room[depth/2]
}

//go:noinline
func describe() {
	runtime.Stack(make([]byte, 1024), false)
}

func main() {
	done := make(chan int)
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		go func() { done <- descend(60) }()
		<-done
	}
	for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
		describe()
	}
	callC()
}
