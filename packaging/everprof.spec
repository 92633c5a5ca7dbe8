# packaging/build-rpm builds this, and so does `rpmbuild -tb` on the tarball of `make dist`.

# RHEL 8 has no libbpf 1.
%if 0%{?rhel} == 8
%bcond_with bpf
%else
%bcond_without bpf
%endif

Name:           everprof
Version:        0.1.0
Release:        1%{?dist}
Summary:        System-wide profiler that stays on
License:        GPL-3.0-or-later
Source0:        everprof-%{version}.tar.gz

BuildRequires:  autoconf
BuildRequires:  automake
BuildRequires:  binutils-devel
BuildRequires:  elfutils-debuginfod-client-devel
BuildRequires:  elfutils-devel
BuildRequires:  elfutils-libelf-devel
BuildRequires:  gcc
BuildRequires:  glibc-devel
BuildRequires:  kernel-headers
BuildRequires:  libcurl-devel
BuildRequires:  libmicrohttpd-devel
BuildRequires:  libpfm-devel
BuildRequires:  libseccomp-devel
BuildRequires:  libzstd-devel
BuildRequires:  make
BuildRequires:  ncurses-devel
BuildRequires:  nettle-devel
BuildRequires:  popt-devel
BuildRequires:  xz-devel
BuildRequires:  zlib-devel
%if %{with bpf}
BuildRequires:  clang
BuildRequires:  libbpf-devel
%endif

Requires(pre):  shadow-utils
# These are loaded only when they are used, so rpm does not find them by itself.
%if %{with bpf}
Requires:       libbpf >= 2:1.0
%endif
Recommends:     ca-certificates
Recommends:     elfutils-debuginfod-client
Recommends:     libcurl
Recommends:     libmicrohttpd
Recommends:     libpfm

%description
A daemon samples the whole machine into a database of bounded size. Reports
then say what used the CPU in any past minute, by program, function, source
line and instruction. It needs no server and no hardware counters.

"systemctl enable --now everprof" starts the daemon. Members of the group
everprof may read reports.

%package oprofile
Summary:        OProfile's commands, answered by Everprof
BuildArch:      noarch
Requires:       everprof = %{version}-%{release}
Conflicts:      oprofile

%description oprofile
This package has opcontrol, operf, ocount, ophelp, opreport, opannotate,
opgprof, oparchive and opimport, for scripts that were written for OProfile.
They work on Everprof's databases, and they open OProfile's archives.

%prep
%setup -q

%build
autoreconf -fi
%configure --docdir=%{_docdir}/everprof --with-bpf=%{?with_bpf:yes}%{!?with_bpf:no} \
	--with-curl --with-debuginfod --with-libpfm --with-ncurses
%make_build

%install
%make_install

%pre
getent group everprof >/dev/null || groupadd --system everprof

%post
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

# The database stays, and so does its group.
%preun
if [ "$1" = 0 ] && command -v systemctl >/dev/null; then
	systemctl -q disable everprof-push.service everprof.service || :
	[ ! -d /run/systemd/system ] || systemctl stop everprof-push.service everprof.service || :
fi

%postun
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
	[ "$1" = 0 ] || systemctl try-restart everprof.service everprof-push.service || :
fi

%files
%license COPYING
%doc %{_docdir}/everprof
%config(noreplace) %{_sysconfdir}/everprof.conf
%{_bindir}/everprof
%{_sbindir}/everprofd
%{_libexecdir}/everprof-worker
%{_libexecdir}/everprof-worker-lean
%{_prefix}/lib/systemd/system/everprof*.service
%{_prefix}/lib/sysusers.d/everprof.conf
%{_datadir}/bash-completion/completions/everprof*
%{_mandir}/man[158]/everprof*

%files oprofile
%{_bindir}/o*
%{_mandir}/man1/o*
%{_mandir}/man7/everprof-oprofile.7*
