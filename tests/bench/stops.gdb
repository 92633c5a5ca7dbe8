# Stops the attached process again and again, and prints gdb's backtrace of one thread. That thread
# then spins at the same instruction for a moment, so that the daemon samples the same stack.
set pagination off
set backtrace past-main on
handle all nostop noprint pass
handle SIGSTOP stop nopass
python
import json, os, random, signal, threading, time

process = gdb.selected_inferior()

def run(seconds):
    threading.Timer(seconds, os.kill, (process.pid, signal.SIGSTOP)).start()
    gdb.execute("continue", to_string=True)

def backtrace():
    """Without unwind tables gdb guesses, and soon leaves the code. The backtrace ends there."""
    maps = [line.split() for line in open(f"/proc/{process.pid}/maps")]
    code = [range(*(int(n, 16) for n in each[0].split("-"))) for each in maps if "x" in each[1]]
    frame = gdb.newest_frame()
    while frame and any(frame.pc() in addresses for addresses in code):
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            yield frame.pc()
        frame = frame.older()

for _ in range(int(os.environ["STOPS"])):
    run(random.uniform(0.005, 0.02))
    threads = list(process.threads())
    random.shuffle(threads)
    for thread in threads:
        thread.switch()
        call = int(gdb.parse_and_eval("$orig_rax"))
        if call == -1:  # it is in no system call
            break
    else:
        continue
    frames = list(backtrace())
    code = bytes(process.read_memory(frames[0], 2))
    process.write_memory(frames[0], b"\xeb\xfe")
    gdb.execute("set scheduler-locking on")
    start = time.monotonic_ns()
    run(0.01)
    print("STOP", json.dumps([thread.ptid[1], start, time.monotonic_ns(), frames]))
    gdb.execute("set scheduler-locking off")
    process.write_memory(frames[0], code)
end
detach
