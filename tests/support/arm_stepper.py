"""Steps through an arm64 program under qemu-user, by way of its stub for debuggers."""

import socket
import struct

from support import elf, wait_until
from support.stepper import Calls, Step

LINK, SP, PC = 30, 31, 32
LARGEST_READ = 2048


class Stub:
    def __init__(self, lab, *command):
        path = lab.dir / "stub"
        emulator = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-g", path]
        lab.spawn(*emulator, *command, preexec_fn=None)
        self.socket = lab.exits.enter_context(socket.socket(socket.AF_UNIX))
        wait_until(lambda: self.socket.connect_ex(str(path)) == 0, "the emulator")

    def ask(self, request):
        self.socket.sendall(b"+$%s#%02x" % (request.encode(), sum(request.encode()) % 256))
        reply = b""
        while reply[-3:-2] != b"#":
            more = self.socket.recv(65536)
            assert more, "the emulator has ended"
            reply += more
        return reply[reply.index(b"$") + 1:-3].decode()

    def registers(self):
        return struct.unpack_from("<33Q", bytes.fromhex(self.ask("g")))

    def read(self, start, end):
        pieces = range(start, end, LARGEST_READ)
        return b"".join(
            bytes.fromhex(self.ask(f"m{at:x},{min(LARGEST_READ, end - at):x}")) for at in pieces
        )


def trace(lab, program, *arguments):
    """The steps of a static program's `main`, without their mappings."""
    stub, calls, steps = Stub(lab, program, *arguments), Calls(), []
    top = stub.registers()[SP]
    main = f"0,{elf.symbols(program)['main'][0]:x},4"
    for request in (f"Z{main}", "c", f"z{main}"):
        stub.ask(request)
    values = first = stub.registers()
    while values[PC] != first[LINK]:
        registers, stack = struct.pack("33Q", *values), stub.read(values[SP], top)
        sample = (values[PC], 2, registers, stack, [values[PC]], calls.addresses())
        steps.append(Step(7, 7, program.name, (), b"", *sample))
        stub.ask("s")
        before, values = values, stub.registers()
        if values[LINK] == before[PC] + 4 != values[PC]:
            calls.enter(values[LINK], values[SP])
        else:
            calls.arrive(values[PC], values[SP])
    return steps
