#!/bin/sh
# Runs the scripts that arrive on a virtual serial port. A request is a line with a size, and the
# script. A reply is a line with the exit status and two sizes, and the output and the errors.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/busybox TZ=UTC

serve() {
	cd /data || exit
	until ls /dev/vport*p1 >/dev/null 2>&1; do
		sleep 0.1
	done
	exec 3<>"$(echo /dev/vport*p1)"
	echo ready >&3
	while read -r size <&3; do
		rm -f /run/out /run/err # a job in the background may still be writing to them
		head -c "$size" <&3 >/run/script
		sh -e /run/script >/run/out 2>/run/err </dev/null 3>&-
		status=$? out=$(stat -c %s /run/out) err=$(stat -c %s /run/err)
		{
			echo "$status $out $err"
			head -c "$out" /run/out
			head -c "$err" /run/err
		} >&3
	done
}

/busybox/busybox --install -s /busybox
mount -t sysfs sys /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
# Until some controller is enabled, new cgroups lack perf_event's too.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mount -t tmpfs -o mode=755 run /run
mount -t tmpfs tmp /tmp
# A test may prepare the machine further, and name another process 1.
# shellcheck source=/dev/null
[ ! -e /etc/guest.rc ] || . /etc/guest.rc
serve &
[ -z "${real_init:-}" ] || exec "$real_init"
wait
