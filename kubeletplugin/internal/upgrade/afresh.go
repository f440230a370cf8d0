package upgrade

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"k8s.io/klog/v2"
)

// StartAfresh replaces the process with a new run of its command, and returns only if that fails.
//
// Nothing else unmaps NVML, which pins the driver's root, or closes whatever it
// has left open. An exit would too, but the kubelet delays the restart of a container.
func StartAfresh(ctx context.Context) error {
	klog.FromContext(ctx).Info("Starting afresh, to let go of NVIDIA's driver for its upgrade")
	klog.Flush()
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return fmt.Errorf("%w: list its files: %w", ErrUnload, err)
	}
	for _, entry := range open {
		// Go opens its own files so, but a C library need not.
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	program, err := os.Executable()
	if err == nil {
		err = syscall.Exec(program, os.Args, os.Environ()) //nolint:gosec // its own command
	}
	return fmt.Errorf("%w: start afresh: %w", ErrUnload, err)
}
