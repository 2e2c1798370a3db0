# deploy/build-packages fills this in. The files are built, stripped and compressed already.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

Name: mangrove
Version: @VERSION@
Release: @RELEASE@
Summary: Commands and configuration for a fleet, through relays
License: Apache-2.0
Packager: @PACKAGER@
Requires: @LIBRARIES@
Requires(pre): /usr/sbin/useradd
Recommends: ca-certificates logrotate
Suggests: git gnupg2 openssh-clients python3

%description
Mangrove runs commands and configuration on a fleet, through a tree of relays of
any depth. It takes SaltStack's config files and state trees. This package has
the master, the agent and every command, under the one name "mangrove". It can
be installed beside Salt.

%package salt
Summary: Salt's command and unit names for Mangrove
BuildArch: noarch
Requires: mangrove = %{version}-%{release}
Conflicts: salt salt-api salt-master salt-minion salt-ssh salt-syndic

%description salt
With this package Mangrove answers to salt, salt-call, salt-minion.service and
the rest of Salt's names. It takes the place of Salt's own packages.

%install
mkdir -p %{buildroot}
cp -a @ROOTS@/*/* %{buildroot}

%pre
getent passwd mangrove >/dev/null ||
    useradd --system --user-group --home-dir /var/lib/mangrove --shell /sbin/nologin mangrove
[ -d /var/lib/mangrove ] || install -d -o mangrove -g mangrove -m 700 /var/lib/mangrove

%post
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    [ "$1" = 1 ] || systemctl try-restart 'mangrove-*.service' || true
fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    cd /usr/lib/systemd/system
    systemctl disable --now mangrove-*.service || true
fi

%files
@FILES@

%files salt
@SALT_FILES@
