"""A runtime with generated code, in a container."""

from support import need_root

# A container's worth of namespaces, which also keeps the maps out of the machine's /tmp.
OWN_TMP = 'mount -t tmpfs none /tmp && exec "$@"'
CONTAINED = ["unshare", "-pfm", "--kill-child", "--mount-proc", "sh", "-c", OWN_TMP, "-"]


def start_runtime(lab, *script):
    """Returns at the first `wait` of tests/programs/jit.c."""
    need_root()
    lab.compile("jit", "jit.c", "-O0", "-fno-omit-frame-pointer")
    process = lab.spawn(*CONTAINED, "./jit", *script)
    process.file = process.stdout.readline().strip()
    assert process.stdout.readline() == "ready\n"
    return process


def names(lab, *options):
    return lab.counts("symbol", "--image", "[jit]", *options)
