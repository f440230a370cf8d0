package faults

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
)

const (
	// repeatInterval keeps the kubelet from taking a report for stale, which it does after 30 seconds.
	repeatInterval = 10 * time.Second
	// staleTime is how long a check vouches for a card. A hung driver never returns the next.
	staleTime = 30 * time.Second
)

// Reporter tells the kubelet the health of the devices that its pods have.
type Reporter struct {
	Monitor *Monitor
	Node    string
	Shares  func() []checkpoint.Share
}

// WatchHealthStatus implements kubeletplugin.DRAPlugin.
func (r Reporter) WatchHealthStatus(ctx context.Context, reports chan<- kubeletplugin.DeviceHealthReport) error {
	var last []kubeletplugin.DeviceHealth
	var sent time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		devices := r.devices()
		if slices.Equal(devices, last) && time.Since(sent) < repeatInterval {
			return
		}
		last, sent = devices, time.Now()
		report := kubeletplugin.DeviceHealthReport{Devices: slices.Clone(devices)}
		for i := range report.Devices {
			report.Devices[i].LastUpdated = sent
		}
		select {
		case reports <- report:
		case <-ctx.Done():
		}
	}, tick)
	return nil
}

func (r Reporter) devices() []kubeletplugin.DeviceHealth {
	var devices []kubeletplugin.DeviceHealth
	for _, share := range r.Shares() {
		device := kubeletplugin.DeviceHealth{PoolName: r.Node}
		device.Health, device.Message = r.Monitor.health(share.GPU)
		// The kubelet knows slots singly.
		names := share.Slots()
		if len(names) == 0 {
			names = []string{share.Device}
		}
		for _, device.DeviceName = range names {
			if !slices.Contains(devices, device) {
				devices = append(devices, device)
			}
		}
	}
	return devices
}

func (m *Monitor) health(uuid string) (status kubeletplugin.HealthStatus, message string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch v := m.verdicts[uuid]; {
	case v.Code != "":
		return kubeletplugin.HealthStatusUnhealthy, fmt.Sprintf("%s is faulty: %s", uuid, v.Detail)
	case !slices.Contains(m.gpus, uuid):
		return kubeletplugin.HealthStatusUnhealthy, "the driver does not report " + uuid
	case !v.failingSince.IsZero() || time.Since(m.checked[uuid]) > staleTime:
		return kubeletplugin.HealthStatusUnknown, "the driver does not answer about " + uuid
	}
	return kubeletplugin.HealthStatusHealthy, ""
}
