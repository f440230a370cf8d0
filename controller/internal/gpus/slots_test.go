package gpus

import (
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
)

func TestOnlyFreeSlotsAreAvailable(t *testing.T) {
	offer := deviceclasses.Offer{Cluster: deviceclasses.Cluster{WholeGPUsOnly: "it is old"}, Modes: api.Isolations(), Slots: 2, Cards: []deviceclasses.Card{{
		MilliTFLOPS: 100_000, GPU: driver.GPU{UUID: "a", VRAMBytes: 24 << 30}, Slotting: deviceclasses.Slotting{Mode: api.IsolationSoft, Slots: 2},
	}}}
	config := `{"apiVersion": "gpu.tensor-fusion.ai/v1alpha1", "kind": "GPUConfig", "requests": {"tflops": "0", "vram": "1Gi"}}`
	claim := &resourceapi.ResourceClaim{Status: resourceapi.ResourceClaimStatus{Allocation: &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{
		Results: deviceclasses.JoinSlots([]resourceapi.DeviceRequestAllocationResult{{Driver: api.DriverName, Device: "a-soft-slots-2-0"}}),
		Config: []resourceapi.DeviceAllocationConfiguration{{DeviceConfiguration: resourceapi.DeviceConfiguration{
			Opaque: &resourceapi.OpaqueDeviceConfiguration{Driver: api.DriverName, Parameters: runtime.RawExtension{Raw: []byte(config)}},
		}}},
	}}}}
	cards := cardsOf([]*resourceapi.ResourceSlice{{Spec: resourceapi.ResourceSliceSpec{Devices: offer.Slices()[0].Devices}}}, nil, []*resourceapi.ResourceClaim{claim})
	if got := cards[0].sum(true).Available; got != (deviceclasses.Amounts{MilliTFLOPS: 50_000, VRAMBytes: 12 << 30}) {
		t.Errorf("%s and %s TFLOPS are available", got.VRAM(), got.TFLOPS())
	}
}
