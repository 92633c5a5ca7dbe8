// Has the runtime grow stacks, describe a stack and call C, each on the thread's own stack.
package main

import (
	"runtime"
	"syscall"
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

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	done := make(chan int)
	for start := cpuTime(); cpuTime()-start < 400*time.Millisecond; {
		go func() { done <- descend(60) }()
		<-done
	}
	for start := cpuTime(); cpuTime()-start < 200*time.Millisecond; {
		describe()
	}
	callC()
}
