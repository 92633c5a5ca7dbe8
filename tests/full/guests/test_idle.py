"""A whole machine whose CPUs are sure to be idle."""

import pytest

from support.guests import new_guest


@pytest.mark.parametrize("stacks", ["none", "unwind"])
def test_an_idle_cpu_counts_for_the_packets_that_it_receives(lab, stacks):
    """The sender is held to one CPU, and its packets are steered to the other."""
    guest = new_guest(lab)
    guest.boot()
    guest.run(f"""
        everprof start --stacks {stacks} --waiting off -F 200 --separate cpu
        sleep 2
        everprof mark quiet
        ip link set lo up
        echo 2 > /sys/class/net/lo/queues/rx-0/rps_cpus
        taskset 1 ping -Aq -s 30000 127.0.0.1 > /dev/null &
        until everprof flush && everprof report --since quiet --comm swapper --cpu 1 --format json |
            grep -Eq '^."samples": [0-9]{{3}}'; do sleep 1; done
        kill $!
        everprof stop""")
    quiet = guest.json("everprof report --until quiet --comm swapper --format json")
    assert quiet["samples"] < 200 * quiet["covered_seconds"] / 4
    account = guest.json("everprof report --since quiet --format json")["accounting"]
    assert account["sampled_seconds"] < 1.15 * account["kernel_seconds"]
    rows = guest.json("everprof report --comm swapper --by symbol --format json")["rows"]
    assert rows and not [row for row in rows if "halt" in (row["symbol"] or "")]
