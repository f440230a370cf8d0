package deviceclasses

import resourceapi "k8s.io/api/resource/v1"

// AtLeast selects the devices, or the slots, that have this much. It works on every cluster.
func (a Amounts) AtLeast() resourceapi.DeviceSelector { return atLeast(a) }
