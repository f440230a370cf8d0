# Sourced in the checkout's root. Sets version and go_flags, which every program of a release is built with.

version=${VERSION:-$(sed -n 's/^appVersion: //p' chart/Chart.yaml)}
# Helm wants a semantic version, and an image's tag can have no "+".
number='(0|[1-9][0-9]*)'
part="($number|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
if [[ ! $version =~ ^$number\.$number\.$number(-$part(\.$part)*)?$ ]] || ((${#version} > 63)); then
  echo "VERSION must be like 1.2.3 or 1.2.3-rc.1, in up to 63 characters, and is '$version'" >&2
  exit 2
fi

# Without -trimpath, a release shares Go's cache with other builds, and has this machine's paths in it.
go_flags=("-trimpath=${TRIMPATH:-true}" "-ldflags=-s -X tensor-fusion.ai/dra/internal/version.release=$version")
