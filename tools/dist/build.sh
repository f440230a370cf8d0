#!/usr/bin/env bash
# usage: [VERSION=1.2.3] [CLI_PLATFORMS=all|os/arch,...] tools/dist/build.sh      (`make dist` runs it)
#
# Builds a release into .local/dist: the chart's package, the image's archive, the CLI and their checksums.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/dist/settings.sh

arch=$(go env GOHOSTARCH)
known=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64)
IFS=', ' read -ra platforms <<<"${CLI_PLATFORMS:-linux/$arch}"
[[ ${platforms[*]} != all ]] || platforms=("${known[@]}")
for platform in "${platforms[@]}"; do
  if [[ " ${known[*]} " != *" $platform "* ]]; then
    echo "CLI_PLATFORMS must be all, or some of ${known[*]}, and has '$platform'" >&2
    exit 2
  fi
done

tools/build.sh .local/tools helm
# The last release stays until this one is complete.
work=$(mktemp -d .local/dist.XXXXXX)
trap 'rm -rf "$work"' EXIT
out=$work/out
mkdir "$out"

.local/tools/helm package chart --version "$version" --app-version "$version" --destination "$out" >/dev/null

tools/dist/product.sh "$work/product" "$arch"
echo "==> Packing the image tensor-fusion-dra:$version"
go run ./e2e/cmd/packimage --product "$work/product" --name "tensor-fusion-dra:$version" |
  gzip --no-name >"$out/tensor-fusion-dra_${version}_linux_$arch.image.tar.gz"

for platform in "${platforms[@]}"; do
  echo "==> Building the CLI for $platform"
  mkdir -p "$work/$platform"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build "${go_flags[@]}" -o "$work/$platform/" ./cmd/kubectl-tensorfusion
  (cd "$work/$platform" && tar --create --gzip --owner=0 --group=0 --mode=755 -- *) >"$out/kubectl-tensorfusion_${version}_${platform/\//_}.tar.gz"
done

(cd "$out" && sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS .)
rm -rf .local/dist
mv "$out" .local/dist
echo "==> Ready: release $version"
printf '    %s\n' .local/dist/*
