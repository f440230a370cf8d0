package claims

import (
	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"tensor-fusion.ai/dra/deviceclasses"
)

// asAllocated names a grant's device as the allocation does. Slots are listed
// singly, and the first brings the card.
func asAllocated(device kubeletplugin.Device, grant deviceclasses.Grant) []kubeletplugin.Device {
	var devices []kubeletplugin.Device
	for _, device.DeviceName = range grant.Slots() {
		devices = append(devices, device)
		device.CDIDeviceIDs = nil
	}
	if len(devices) > 0 {
		return devices
	}
	if grant.ShareID != "" {
		device.ShareID = &grant.ShareID
	}
	return []kubeletplugin.Device{device}
}
