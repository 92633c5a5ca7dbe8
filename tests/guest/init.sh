#!/busybox sh
# shellcheck shell=sh
# The guest's first process: mounts its disk, and hands over to the agent.
set -e
/busybox mkdir -p /bin /dev /proc /disk
/busybox mount -t proc proc /proc
/busybox --install -s /bin
mount -t devtmpfs dev /dev
for module in /*.ko*; do
	insmod "$module" || true # some are for other processors
done
until [ -b /dev/vda ]; do
	sleep 0.1
done
mount -t ext4 /dev/vda /disk
mount --move /dev /disk/dev
mount --move /proc /disk/proc
exec switch_root /disk /agent
