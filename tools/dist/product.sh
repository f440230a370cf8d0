#!/usr/bin/env bash
# usage: [VERSION=1.2.3] tools/dist/product.sh DIR ARCH      (from the checkout's root)
#
# Builds the image's own files into DIR, for the Dockerfile and for `make dist`.
set -euo pipefail

dir=${1:?usage: $0 DIR ARCH} arch=${2:?usage: $0 DIR ARCH}
. tools/dist/settings.sh
make build ARCH="$arch" PRODUCT="$dir" GO_BUILD_FLAGS="${go_flags[*]@Q}"
