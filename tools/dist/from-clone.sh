#!/usr/bin/env bash
# usage: tools/dist/from-clone.sh DIR      (from the checkout's root; `make test-dist` runs it)
#
# Builds a release in a fresh clone of the last commit, and keeps only the release, as DIR.
# It has a version of its own, so that it cannot be mistaken for the checkout's.
set -euo pipefail

dir=${1:?usage: $0 DIR}
. tools/dist/settings.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo "==> Building a release in a clone of $(git rev-parse --short HEAD)"
git -c advice.detachedHead=false clone --quiet --depth 1 "file://$PWD" "$scratch/clone"
# The calling make's variables are not for this one.
MAKEFLAGS='' make --no-print-directory -C "$scratch/clone" dist VERSION="$version-clone" CLI_PLATFORMS=
mkdir -p "$dir"
cp "$scratch"/clone/.local/dist/* "$dir"
