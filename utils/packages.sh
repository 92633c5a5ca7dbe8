# shellcheck shell=sh
# Installing packages and building, for the scripts that build, test and package. They set $top.

# shellcheck source=packaging/dependencies.sh
. "${top:?}/packaging/dependencies.sh"

# Runs a command as root. Fails, having run nothing, where that is not possible.
as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	else
		can_be_root && sudo "$@"
	fi
}

can_be_root() {
	[ "$(id -u)" = 0 ] && return
	command -v sudo >/dev/null || return
	sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }
}

is_installed() {
	case $(package_manager) in
	apt-get) dpkg-query -W -f '${Status}\n' "$1" 2>/dev/null | grep -q ' installed$' ;;
	dnf) rpm --quiet -q --whatprovides "$1" ;;
	apk) apk info -e "$1" >/dev/null ;;
	esac
}

# Installs those of the build's packages, and of the ones named, that are missing.
# shellcheck disable=SC2046,SC2086 # lists of words
install_packages() {
	if [ -z "$(package_manager)" ]; then
		echo "There is no apt-get, dnf or apk, so nothing is installed; configure will name what it lacks." >&2
		return
	fi
	if ! command -v awk >/dev/null || ! command -v xargs >/dev/null; then
		echo "This needs awk and xargs. As root, run: $(install_command) gawk findutils" >&2
		return 1
	fi
	missing=
	for package in $(package_names $(build_dependencies | cut -d ' ' -f 1) "$@"); do
		is_installed "$package" || missing="$missing $package"
	done
	[ -n "$missing" ] || return 0
	if ! can_be_root; then
		echo "These packages are missing. As root, run: $(install_command)$missing" >&2
		return 1
	fi
	echo "Installing$missing"
	case $(package_manager) in
	apt-get)
		as_root apt-get -qq update || echo "The package lists could not be updated; trying anyway." >&2
		as_root env DEBIAN_FRONTEND=noninteractive \
			apt-get -qq install -y --no-install-recommends $missing >/dev/null
		;;
	dnf) as_root $(install_command) -q -y --setopt=install_weak_deps=False $missing ;;
	apk) as_root apk add -q $missing ;;
	esac
}

# build SOURCE DIRECTORY [CONFIGURE OPTION...]: builds out of tree.
build() (
	source=$1 directory=$2
	shift 2
	if [ -e "$source/config.status" ]; then
		echo "$source is configured in place; run 'make distclean' there first." >&2
		exit 1
	fi
	if [ ! -x "$source/configure" ] || [ ! -e "$source/Makefile.in" ]; then
		said=$(autoreconf -i "$source" 2>&1) || { echo "$said" >&2 && exit 1; }
	fi
	mkdir -p "$directory" && cd "$directory" || exit
	if [ ! -e Makefile ] || [ "$(cat options 2>/dev/null)" != "$source $*" ]; then
		"$source/configure" -q "$@" && make -s clean >/dev/null && echo "$source $*" >options || exit
	fi
	make -s -j"$(nproc)" >/dev/null
)

# copy_sources DIRECTORY: copies the checkout, and leaves behind whatever was built in it.
copy_sources() {
	mkdir -p "$1"
	tar -C "$top" --exclude=./.git --exclude=./build --exclude='*.[oa]' --exclude=.deps \
		--exclude=.dirstamp --exclude='*.deb' --exclude='*.rpm' --exclude=everprof.db \
		--exclude=./everprof --exclude=./everprofd --exclude='./everprof-worker*' \
		--exclude=./autom4te.cache --exclude=./config.status --exclude=./config.h \
		--exclude=./stamp-h1 --exclude=./Makefile --exclude='./*-bpf.inc' -cf - . | tar -C "$1" -xf -
	chmod -R u+w "$1"
}

# with_progress COMMAND...: runs a whole build, and says on standard error how far it has come. Its
# own output is shown only if it fails.
with_progress() (
	log=$(mktemp)
	trap 'rm -f "$log" "$log.failed"' EXIT
	total=$(cd "$top" && find lib*/ daemon events pp utils -name '*.c' | wc -l)
	{ "$@" 2>&1 || touch "$log.failed"; } | tee "$log" | {
		count=0
		while read -r line; do
			case $line in
			"checking whether build environment is sane"*) echo "Checking the system" ;;
			*" -c -o "* | "CC "*.o)
				count=$((count + 1))
				[ $((count % 25)) != 1 ] || echo "Compiling file $count of about $total"
				;;
			*" install DESTDIR="*) echo "Packing" ;;
			esac
		done >&2
	}
	[ ! -e "$log.failed" ] || { cat "$log" >&2 && exit 1; }
)
