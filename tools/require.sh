#!/usr/bin/env bash
# usage: tools/require.sh seccomp|openssl|arm64|chromium
#
# Installs, through the system's package manager, what a build needs beyond Go, gcc and make.
set -euo pipefail

case ${1:-} in
  seccomp)
    ! pkg-config --exists libseccomp 2>/dev/null || exit 0
    reason='runc needs libseccomp to run pods under Pod Security "restricted"'
    apt='libseccomp-dev pkg-config' dnf='libseccomp-devel pkgconf-pkg-config' pacman='libseccomp pkgconf'
    ;;
  openssl)
    [[ $(gcc -print-file-name=libssl.a) != /* ]] || exit 0
    reason="The remote client and worker need OpenSSL's static libraries"
    apt='libssl-dev' dnf='' pacman=''
    ;;
  arm64)
    ! aarch64-linux-gnu-gcc -E - <<<'#include <stdio.h>' &>/dev/null || exit 0
    reason='Building for arm64 needs aarch64-linux-gnu-gcc and its C library'
    apt='gcc-aarch64-linux-gnu libc6-dev-arm64-cross' dnf='' pacman='aarch64-linux-gnu-gcc'
    ;;
  chromium)
    ! command -v "${CHROMIUM:-chromium}" >/dev/null || exit 0
    reason="The console's tests need Chromium on PATH, or a browser of its family in \$CHROMIUM"
    apt='chromium fonts-inter' dnf='' pacman='chromium inter-font'
    ;;
  *)
    echo "usage: $0 seccomp|openssl|arm64|chromium" >&2
    exit 2
    ;;
esac

if command -v apt-get >/dev/null; then
  install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends $apt"
elif command -v dnf >/dev/null && [[ $dnf ]]; then
  install="dnf install -y $dnf"
elif command -v pacman >/dev/null && [[ $pacman ]]; then
  install="pacman -S --needed --noconfirm $pacman"
else
  echo "$reason. Install this system's equivalent of Debian's $apt." >&2
  exit 1
fi
echo "==> $reason. Running: $install"
exec "$(dirname "$0")/as-root.sh" sh -c "$install"
