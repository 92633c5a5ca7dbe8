"""A guest for a lab."""

from guest import ARM64, CrossBuild, Guest


def new_guest(lab, installed=True):
    """Not booted yet. It has the lab's Everprof, and ends with the lab."""
    guest = Guest(lab.dir, lab.prefix if installed else None)
    lab.exits.callback(guest.cut_power)
    return guest


def new_arm_guest(lab, *programs):
    """The same for arm64, with these programs of that architecture."""
    build = CrossBuild()
    prefix = build.install(lab.dir / "arm64")
    guest = Guest(lab.dir, prefix, ARM64)
    lab.exits.callback(guest.cut_power)
    for path, file in build.libraries(*prefix.glob("*bin/*"), *prefix.glob("libexec/*")).items():
        guest.add(file, path)
    for program in programs:
        guest.add(program)
    return guest
