# shellcheck shell=sh
# The packages that the build needs, and what each system calls them. configure reads this too.

# The columns are for apt-get, dnf and apk. A dash means that there is none, or that another row has it.
build_dependencies() {
	cat <<-END
		autoconf                autoconf                          autoconf
		automake                automake                          automake
		make                    make                              make
		gcc                     gcc                               gcc
		clang                   clang                             clang
		libc6-dev               glibc-devel                       musl-dev,musl-fts-dev
		linux-libc-dev          kernel-headers                    linux-headers
		binutils-dev            binutils-devel                    binutils-dev
		binutils-multiarch-dev  -                                 -
		libiberty-dev           binutils-devel                    binutils-dev
		libbpf-dev              libbpf-devel                      libbpf-dev
		libcurl4-openssl-dev    libcurl-devel                     curl-dev
		libdebuginfod-dev       elfutils-debuginfod-client-devel  elfutils-dev
		libdw-dev               elfutils-devel                    elfutils-dev
		libelf-dev              elfutils-libelf-devel             elfutils-dev
		liblzma-dev             xz-devel                          xz-dev
		libmicrohttpd-dev       libmicrohttpd-devel               libmicrohttpd-dev
		libncurses-dev          ncurses-devel                     ncurses-dev
		libpfm4-dev             libpfm-devel                      -
		libpopt-dev             popt-devel                        popt-dev
		libseccomp-dev          libseccomp-devel                  libseccomp-dev
		libzstd-dev             libzstd-devel                     zstd-dev
		nettle-dev              nettle-devel                      nettle-dev
		zlib1g-dev              zlib-devel                        zlib-dev
	END
}

# Prints apt-get, dnf or apk, or nothing on a system that has none of them.
package_manager() {
	for manager in apt-get dnf apk; do
		if command -v $manager >/dev/null; then
			echo $manager
			return
		fi
	done
}

# Prints this system's names for the Debian packages that are given, each once.
package_names() {
	build_dependencies | awk -v manager="$(package_manager)" -v wanted="$(echo "$@" | xargs)" '
		{ name[$1] = manager == "dnf" ? $2 : manager == "apk" ? $3 : $1 }
		END {
			count = split(wanted, debian, " ")
			for (i = 1; i <= count; i++) {
				own = debian[i] in name ? name[debian[i]] : debian[i]
				gsub(",", " ", own)
				if (own != "-" && !seen[own]++)
					print own
			}
		}' | xargs
}

# Prints the start of the command that installs packages.
install_command() {
	case $(package_manager) in
	apk) echo "apk add" ;;
	# RHEL and its rebuilds keep some headers in a repository that is switched off.
	dnf) dnf -q repolist --disabled 2>/dev/null | awk '
		$1 ~ /^(crb|powertools|ol[0-9]+_codeready_builder|codeready-builder-for-rhel-[0-9]+-[a-z0-9_]+(-rhui)?-rpms)$/ {
			options = options " --enablerepo=" $1
		}
		END { print "dnf" options " install" }' ;;
	*) echo "apt-get install" ;;
	esac
}
