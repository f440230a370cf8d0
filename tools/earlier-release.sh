#!/usr/bin/env bash
# usage: tools/earlier-release.sh COMMIT
#
# Builds the product as it was at a commit, once, into the tool cache. Prints a directory that
# has its chart in chart/ and its image's files in product/.
set -euo pipefail

wanted=${1:?usage: $0 COMMIT}
cd "$(dirname "$0")/.."
if ! commit=$(git rev-parse --verify --quiet --end-of-options "$wanted^{commit}"); then
  echo "This repository has no commit '$wanted'. In a shallow clone, run: git fetch --unshallow" >&2
  exit 1
fi
release=${TOOL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tensor-fusion-dra}/release-$commit-$(go env GOHOSTARCH)

if [[ ! -d $release ]]; then
  echo "==> Building the product of commit ${commit:0:12}" >&2
  mkdir -p "$(dirname "$release")"
  work=$(mktemp -d "$release.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  mkdir "$work/source" "$work/release"
  git archive "$commit" | tar -x -C "$work/source"
  # The calling make's variables are not for this one.
  MAKEFLAGS='' GOFLAGS="$(go env GOFLAGS) -buildvcs=false" make -C "$work/source" build PRODUCT="$work/release/product" >&2
  mv "$work/source/chart" "$work/release/"
  # Another run may have finished first.
  mv -T "$work/release" "$release" || [[ -d $release ]]
fi
echo "$release"
