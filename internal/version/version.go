// Package version names the release that a program was built as.
package version

// release is set by the linker: see tools/dist/settings.sh.
var release = "devel"

// String returns the release, such as 0.1.0, or "devel" for any other build.
func String() string { return release }
