# shellcheck shell=sh
# Installing Debian packages and building, for utils/quickstart, tests/run and .ci/run.

build_packages="autoconf automake make gcc libc6-dev libpopt-dev zlib1g-dev nettle-dev libelf-dev
	binutils-dev libiberty-dev libseccomp-dev liblzma-dev libzstd-dev libdebuginfod-dev
	libpfm4-dev binutils-multiarch-dev libncurses-dev libcurl4-openssl-dev libmicrohttpd-dev
	clang libbpf-dev"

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

# Installs those of the build's packages, and of the ones named, that are missing.
install_packages() {
	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian, so nothing is installed; configure will name what it lacks." >&2
		return
	fi
	missing=
	for package in $build_packages "$@"; do
		dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q ' installed$' ||
			missing="$missing $package"
	done
	[ -n "$missing" ] || return 0
	if ! can_be_root; then
		echo "These packages are missing. As root, run: apt-get install$missing" >&2
		return 1
	fi
	echo "Installing$missing"
	as_root apt-get -qq update || echo "The package lists could not be updated; trying anyway." >&2
	# shellcheck disable=SC2086 # a list of words
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq install -y --no-install-recommends $missing >/dev/null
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
