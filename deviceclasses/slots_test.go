package deviceclasses

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
)

// slottedOffer has cards of 800 TFLOPS and 80Gi, each cut into soft slots.
func slottedOffer(cards, slots int) Offer {
	offer := offerOf(cards)
	offer.Cluster, offer.Modes, offer.Slots = oldCluster, oldCluster.Modes(), slots
	for i := range offer.Cards {
		card := &offer.Cards[i]
		card.MilliTFLOPS, card.VRAMBytes, card.Slotting = 800_000, 80*gi, Slotting{api.IsolationSoft, slots}
	}
	return offer
}

func (s *scheduler) forms() (forms []string) {
	for _, l := range ReadSlices(s.slices) {
		form := fmt.Sprint(l.Index, " ", l.Isolation, "/", l.Slots)
		for mark, has := range map[string]bool{" latent": l.Latent && !l.Tainted, " tainted": l.Tainted} {
			if has {
				form += mark
			}
		}
		forms = append(forms, form)
	}
	return forms
}

func claimFrom(t *testing.T, text string) (claim resourceapi.DeviceClaim) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &claim); err != nil {
		t.Fatal(err)
	}
	return claim
}

func slotsOfOneGPU(count int) string {
	return fmt.Sprintf(`{requests: [{name: gpu, exactly: {deviceClassName: soft.tensor-fusion.ai, allocationMode: ExactCount, count: %d}}],
  constraints: [{matchAttribute: gpu.tensor-fusion.ai/uuid}]}`, count)
}

func TestACardIsPublishedInOneForm(t *testing.T) {
	for name, tc := range map[string]struct {
		change  func(*Offer, *Card)
		devices int
		want    []string
	}{
		"slots":  {func(*Offer, *Card) {}, 8, []string{"0 soft/8", "0 shared/0 latent", "0 hard/8 latent"}},
		"whole":  {func(_ *Offer, c *Card) { c.Slotting = Slotting{} }, 1, []string{"0 shared/0", "0 soft/8 latent", "0 hard/8 latent"}},
		"closed": {func(_ *Offer, c *Card) { c.Closed = true }, 8, []string{"0 soft/8 latent", "0 shared/0 latent", "0 hard/8 latent"}},
		"in use, after the pool's number changed": {func(o *Offer, _ *Card) { o.Slots = 4 }, 8, []string{"0 soft/8", "0 shared/0 latent", "0 hard/4 latent"}},
		"in a mode that is no longer offered": {
			func(_ *Offer, c *Card) { c.Withheld = sets.New(Way{Mode: api.IsolationSoft}) }, 8, []string{"0 soft/8 tainted", "0 shared/0 latent", "0 hard/8 latent"},
		},
		"faulty":           {func(_ *Offer, c *Card) { c.Fault = "xid-79" }, 0, nil},
		"after an upgrade": {func(o *Offer, _ *Card) { o.Cluster = Cluster{} }, 8, []string{"0 soft/8 tainted"}},
	} {
		t.Run(name, func(t *testing.T) {
			offer := slottedOffer(1, 8)
			tc.change(&offer, &offer.Cards[0])
			s, devices := newScheduler(t, offer), 0
			for _, slice := range s.slices {
				devices += len(slice.Spec.Devices)
			}
			if diff := cmp.Diff(tc.want, s.forms()); diff != "" || devices != tc.devices {
				t.Errorf("%d devices, and %s", devices, diff)
			}
			// Only an open form can be had.
			for _, mode := range oldCluster.Modes() {
				open := len(tc.want) > 0 && strings.HasPrefix(tc.want[0], "0 "+string(mode)) && strings.Count(tc.want[0], " ") == 1
				if got := newScheduler(t, offer).allocate(ask{mode: mode}.spec()); (got != nil) != open {
					t.Errorf("%s got %v", mode, got)
				}
			}
		})
	}
}

func TestNoSliceSplitsACardOrIsTooLong(t *testing.T) {
	for _, slots := range []int{2, 8, 24, 32} {
		seen := sets.New[string]()
		for _, slice := range slottedOffer(16, slots).Slices() {
			cards := sets.New[string]()
			for _, device := range slice.Devices {
				cards.Insert(ReadDevice(device).UUID)
			}
			if len(slice.Devices) > resourceapi.ResourceSliceMaxDevices || seen.HasAny(cards.UnsortedList()...) {
				t.Errorf("%d slots: a slice has %d devices of %v", slots, len(slice.Devices), sets.List(cards))
			}
			seen = seen.Union(cards)
		}
		if len(seen) != 16 {
			t.Errorf("%d slots: %d cards", slots, len(seen))
		}
	}
}

func TestADemandRoundsUpToSlotsAndIsHeldToWhatItAsked(t *testing.T) {
	for name, tc := range map[string]struct {
		demand   Demand
		slots    int
		requests Amounts
		pinned   bool
	}{
		"exactly a slot":       {Demand{Requests: Amounts{VRAMBytes: 10 * gi}}, 1, Amounts{VRAMBytes: 10 * gi}, false},
		"a byte more":          {Demand{Requests: Amounts{VRAMBytes: 10*gi + 1}}, 2, Amounts{VRAMBytes: 10*gi + 1}, false},
		"compute decides":      {Demand{Requests: Amounts{MilliTFLOPS: 250_000, VRAMBytes: gi}}, 3, Amounts{MilliTFLOPS: 250_000, VRAMBytes: gi}, false},
		"percentages":          {Demand{RequestMilliPercent: 50_000, RequestVRAMMilliPercent: 25_000}, 4, Amounts{MilliTFLOPS: 400_000, VRAMBytes: 20 * gi}, false},
		"nothing":              {Demand{}, 1, Amounts{}, false},
		"too many to look for": {Demand{Requests: Amounts{VRAMBytes: 70 * gi}}, 7, Amounts{VRAMBytes: 70 * gi}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScheduler(t, slottedOffer(1, 8))
			tc.demand.Isolation, tc.demand.Count = api.IsolationSoft, 1
			grants := s.demand(tc.demand)
			if len(grants) != 1 || len(grants[0].Slots()) != tc.slots || grants[0].Requests != tc.requests || grants[0].Request != "gpu" {
				t.Fatalf("got %+v", grants)
			}
			if limit := grants[0].Limits.VRAMBytes; tc.requests.VRAMBytes > 0 && limit != tc.requests.VRAMBytes {
				t.Errorf("VRAM is limited to %d", limit)
			}
			if lowest := strings.HasSuffix(grants[0].Slots()[0], "-8-0"); lowest == tc.pinned {
				t.Errorf("it has %v", grants[0].Slots())
			}
		})
	}
}

func TestSlotsOfSeveralGPUsAreDealtToTheirGroups(t *testing.T) {
	s := newScheduler(t, slottedOffer(3, 8))
	demand := Demand{Isolation: api.IsolationSoft, Count: 3, Groups: []int64{2, 1}, Requests: Amounts{VRAMBytes: 25 * gi}, Topology: &Topology{MaxTier: TierNVLink}}
	var got []string
	for _, grant := range s.demand(demand) {
		got = append(got, fmt.Sprint(grant.Request, " ", grant.GPU[:12], " ", len(grant.Slots()), " ", grant.Limits.VRAM()))
	}
	if diff := cmp.Diff([]string{"gpu-0 GPU-00000000 3 25Gi", "gpu-0 GPU-00000001 3 25Gi", "gpu-1 GPU-00000002 3 25Gi"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAClaimReservesItsSlotsUnlessItsRequestsRoundUpToThem(t *testing.T) {
	for config, want := range map[string]Amounts{
		"qos: low":                            {MilliTFLOPS: 300_000, VRAMBytes: 30 * gi},
		"requests: {vram: 21Gi, tflops: 0}":   {VRAMBytes: 21 * gi},
		"requests: {vram: 1Gi}":               {MilliTFLOPS: 300_000, VRAMBytes: gi},
		"requests: {vram: 1Gi, tflops: 1}":    {MilliTFLOPS: 300_000, VRAMBytes: 30 * gi},
		"requests: {vram: 31Gi, tflops: 300}": {MilliTFLOPS: 300_000, VRAMBytes: 30 * gi},
	} {
		claim := claimFrom(t, slotsOfOneGPU(3))
		claim.Config = []resourceapi.DeviceClaimConfiguration{{DeviceConfiguration: gpuConfig(t, config)}}
		grants := newScheduler(t, slottedOffer(2, 8)).allocate(resourceapi.ResourceClaimSpec{Devices: claim})
		if len(grants) != 1 || grants[0].Requests != want || grants[0].Limits.VRAMBytes != want.VRAMBytes {
			t.Errorf("%s: got %+v", config, grants)
		}
	}
}

func TestJoinSlots(t *testing.T) {
	result := func(request, device string) resourceapi.DeviceRequestAllocationResult {
		return resourceapi.DeviceRequestAllocationResult{Driver: api.DriverName, Request: request, Device: device}
	}
	foreign, admin := result("nic", "x-soft-slots-8-1"), result("a--gpu-0-slot-9", "x-soft-slots-32-4")
	foreign.Driver, admin.AdminAccess = "other", new(true)
	results := []resourceapi.DeviceRequestAllocationResult{
		admin, result("a", "x-soft-slots-32-31"), foreign, result("b", "x-soft-slots-32-1"), result("a--gpu-0-slot-1", "x-soft-slots-32-0"), result("c", "y-shared"),
	}
	before := slices.Clone(results)
	joined := JoinSlots(results)
	var got []string
	for _, r := range joined {
		got = append(got, fmt.Sprint(r.Request, " ", r.Device, " ", SlotsOf(r).Numbers()))
	}
	want := []string{"a x-soft-slots-32 [4]", "a x-soft-slots-32 [0 31]", "nic x-soft-slots-8-1 []", "b x-soft-slots-32 [1]", "c y-shared []"}
	if diff := cmp.Diff(want, got) + cmp.Diff(before, results) + cmp.Diff(joined, JoinSlots(joined)); diff != "" {
		t.Error(diff)
	}
}

func TestReviewOfSlots(t *testing.T) {
	const (
		soft    = "deviceClassName: soft.tensor-fusion.ai"
		six     = "{name: a, exactly: {" + soft + ", count: 6}}"
		whole   = "{name: b, exactly: {deviceClassName: shared.tensor-fusion.ai}}"
		matched = "constraints: [{requests: [a], matchAttribute: gpu.tensor-fusion.ai/uuid}]"
	)
	pinned, err := Demand{Isolation: api.IsolationSoft, Count: 2, Requests: Amounts{VRAMBytes: 70 * gi}, Topology: &Topology{MaxTier: TierAcrossNUMANodes}}.
		SteeredClaimSpec(oldCluster, nil, []Listing{{Isolation: api.IsolationSoft, Slots: 8, Size: Amounts{1, 80 * gi}}, {Isolation: api.IsolationSoft, Slots: 8, Index: 1, Size: Amounts{1, 80 * gi}}})
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		cluster        Cluster
		claim          resourceapi.DeviceClaim
		error, warning string
	}{
		"the most":          {cluster: oldCluster, claim: claimFrom(t, slotsOfOneGPU(6))},
		"one more":          {cluster: oldCluster, claim: claimFrom(t, slotsOfOneGPU(7)), error: "For a larger share, use the annotations"},
		"the queue's claim": {cluster: oldCluster, claim: pinned.Devices},
		"of any GPUs":       {cluster: oldCluster, claim: claimFrom(t, "{requests: [{name: a, exactly: {"+soft+", count: 2}}]}"), error: "add the constraint {matchAttribute"},
		"no count":          {cluster: oldCluster, claim: claimFrom(t, "{requests: [{name: a, exactly: {"+soft+"}}]}"), warning: "gets one slot"},
		"too many together": {cluster: oldCluster, error: "6 slots at most", claim: claimFrom(t,
			"{requests: [{name: a, exactly: {"+soft+", count: 4}}, {name: b, exactly: {"+soft+", count: 4}}], constraints: [{matchAttribute: gpu.tensor-fusion.ai/uuid}]}")},
		"before another request": {cluster: oldCluster, error: "put the request for slots last", claim: claimFrom(t, "{requests: ["+six+", "+whole+"], "+matched+"}")},
		"after another request":  {cluster: oldCluster, claim: claimFrom(t, "{requests: ["+whole+", "+six+"], "+matched+"}")},
		"before more of the same": {cluster: oldCluster, claim: claimFrom(t,
			"{requests: [{name: a, exactly: {"+soft+", count: 3}}, {name: b, exactly: {"+soft+", count: 3}}], constraints: [{matchAttribute: gpu.tensor-fusion.ai/uuid}]}")},
		"capacity that was kept": {cluster: oldCluster, warning: "only a slot that has as much", claim: claimFrom(t,
			"{requests: [{name: a, exactly: {"+soft+", capacity: {requests: {vram: 4Gi}}}}]}")},
		"after an upgrade": {claim: claimFrom(t, slotsOfOneGPU(2)), warning: "ask for one device with capacity.requests"},
	} {
		review := tc.cluster.ReviewClaim(tc.claim, nil, field.NewPath("d"))
		errors, warnings := fmt.Sprint(review.Errors.ToAggregate()), strings.Join(review.Warnings, "\n")
		if (len(review.Errors) > 0) != (tc.error != "") || !strings.Contains(errors, tc.error) || (warnings != "") != (tc.warning != "") || !strings.Contains(warnings, tc.warning) {
			t.Errorf("%s: %s; %s", name, errors, warnings)
		}
	}
	counts := OnOneGPU(pinned.Devices)
	if counts["gpu"] != 7 || counts["gpu--gpu-1-slot-0"] != 7 || counts["gpu--gpu-1-slot-6"] != 0 || len(counts) != 14 {
		t.Errorf("the queue's claim counts as %v", counts)
	}
}

func TestADemandLeavesNoMoreSlotsToFindThanAUserMay(t *testing.T) {
	demand := Demand{Isolation: api.IsolationSoft, Count: 1, Requests: Amounts{VRAMBytes: 70 * gi}}
	if !demand.PinsSlots(Listing{Isolation: api.IsolationSoft, Slots: 7, Size: Amounts{1, 70 * gi}}) {
		t.Error("seven of seven slots are not pinned")
	}
}
