package faults

import (
	"testing"

	. "github.com/onsi/gomega"

	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
)

func TestHealthIsReportedUnderTheAllocationsNames(t *testing.T) {
	reporter := Reporter{Monitor: &Monitor{}, Shares: func() []checkpoint.Share {
		return []checkpoint.Share{
			{Grant: deviceclasses.Grant{Device: "a-shared"}},
			{Grant: deviceclasses.Grant{Device: "b-soft-slots-8", ShareID: "b-soft-slots-8/5"}},
		}
	}}
	NewWithT(t).Expect(reporter.devices()).To(HaveExactElements(
		HaveField("DeviceName", "a-shared"), HaveField("DeviceName", "b-soft-slots-8-0"), HaveField("DeviceName", "b-soft-slots-8-2")))
}
