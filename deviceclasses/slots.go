package deviceclasses

import (
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/api"
)

// A cluster that allocates only whole devices shares a card as equal slots, a
// device each, and a claim takes several. Only slices and allocations show them
// singly: everywhere else a card's slots are one fractional device, and those of a
// request are one share of it.

const (
	// DefaultSlots is how many slots a card has if its pool does not say.
	DefaultSlots = 8
	// MaxSlots is the most devices that one claim can hold.
	MaxSlots = resourceapi.AllocationResultsMaxSize
)

// Slotting is how a card is cut into slots. The zero value is a card that is not.
type Slotting struct {
	Mode  api.Isolation
	Slots int
}

// deviceOf names the device that the slots of a card are together.
func (s Slotting) deviceOf(card string) string {
	return fmt.Sprintf("%s-%s-slots-%d", card, s.Mode, s.Slots)
}

var slotName = regexp.MustCompile(`^(.+)-(soft|hard)-slots-(\d\d?)(?:-(\d\d?))?$`)

// parseSlot reads the name of a slot, or with the number -1 that of a card's slots together.
func parseSlot(device string) (card string, slotting Slotting, number int) {
	if !strings.Contains(device, "-slots-") {
		return "", Slotting{}, -1
	}
	parts := slotName.FindStringSubmatch(device)
	if parts == nil {
		return "", Slotting{}, -1
	}
	slots, _ := strconv.Atoi(parts[3]) // the pattern admits only digits
	number, err := strconv.Atoi(parts[4])
	if err != nil {
		number = -1
	}
	if slots < 1 || slots > MaxSlots || number >= slots {
		return "", Slotting{}, -1
	}
	return parts[1], Slotting{api.Isolation(parts[2]), slots}, number
}

// SlottingOf tells from the name of a device how its card is cut.
func SlottingOf(device string) Slotting {
	_, slotting, _ := parseSlot(device)
	return slotting
}

// SlotSet has a bit for each of some slots of a card.
type SlotSet uint32

// Len counts the slots.
func (s SlotSet) Len() int { return bits.OnesCount32(uint32(s)) }

// Numbers lists the slots, lowest first.
func (s SlotSet) Numbers() (numbers []int) {
	for ; s != 0; s &= s - 1 {
		numbers = append(numbers, bits.TrailingZeros32(uint32(s)))
	}
	return numbers
}

// Highest returns up to n of a card's slots that are not in the set. The scheduler
// hands out the lowest, so these are the last that an unpinned claim takes.
func (s SlotSet) Highest(n, slots int) (picked SlotSet) {
	for number := slots - 1; number >= 0 && picked.Len() < n; number-- {
		picked |= 1 << number &^ s
	}
	return picked
}

// SlotsFor returns how many of the device's slots the amounts round up to.
func (l Listing) SlotsFor(amounts Amounts) int {
	up := func(part, all int64) int64 { return (part*int64(l.Slots) + all - 1) / max(all, 1) }
	return int(max(1, up(amounts.MilliTFLOPS, l.Size.MilliTFLOPS), up(amounts.VRAMBytes, l.Size.VRAMBytes)))
}

// SizeOfSlots returns what some of the device's slots have together.
func (l Listing) SizeOfSlots(n int) Amounts {
	return Amounts{MilliTFLOPS: l.Size.MilliTFLOPS * int64(n) / int64(l.Slots), VRAMBytes: l.Size.VRAMBytes * int64(n) / int64(l.Slots)}
}

// SlotRequests returns what a request reserves with some of the device's slots.
func (l Listing) SlotRequests(n int, request string, configs []resourceapi.DeviceAllocationConfiguration) Amounts {
	decoded, _ := allocatedConfigs(configs)
	return l.reserved(n, configFor(request, decoded))
}

// StatedRequests returns a request's amounts as its GPUConfig has them, if that has both.
func StatedRequests(request string, configs []resourceapi.DeviceAllocationConfiguration) (Amounts, bool) {
	decoded, _ := allocatedConfigs(configs)
	c := configFor(request, decoded)
	if c.requestTFLOPS == nil || c.requestVRAM == nil {
		return Amounts{}, false
	}
	return Amounts{MilliTFLOPS: *c.requestTFLOPS, VRAMBytes: *c.requestVRAM}, true
}

// reserved is the config's requests if they round up to just these slots, and else
// all of the slots. So no claim is charged for fewer slots than it keeps from others.
func (l Listing) reserved(n int, c config) Amounts {
	all := l.SizeOfSlots(n)
	stated := all
	if c.requestTFLOPS != nil {
		stated.MilliTFLOPS = *c.requestTFLOPS
	}
	if c.requestVRAM != nil {
		stated.VRAMBytes = *c.requestVRAM
	}
	if l.SlotsFor(stated) != n {
		return all
	}
	return stated
}

// JoinSlots returns an allocation's results with the slots that a request has of
// one card as one share. It changes no result, and does nothing a second time.
func JoinSlots(results []resourceapi.DeviceRequestAllocationResult) []resourceapi.DeviceRequestAllocationResult {
	isSlot := func(result resourceapi.DeviceRequestAllocationResult) bool {
		_, _, number := parseSlot(result.Device)
		return result.Driver == api.DriverName && number >= 0
	}
	if !slices.ContainsFunc(results, isSlot) {
		return results
	}
	var joined []resourceapi.DeviceRequestAllocationResult
	for _, result := range results {
		if !isSlot(result) {
			joined = append(joined, result)
			continue
		}
		card, slotting, number := parseSlot(result.Device)
		result.Request, result.Device = continued(result.Request), slotting.deviceOf(card)
		i := slices.IndexFunc(joined, func(earlier resourceapi.DeviceRequestAllocationResult) bool {
			// Admin access reserves nothing, and must not lend that to slots that are reserved.
			return earlier.Driver == result.Driver && earlier.Request == result.Request && earlier.Device == result.Device && isAdmin(earlier) == isAdmin(result)
		})
		if i < 0 {
			i, joined = len(joined), append(joined, result)
		}
		joined[i].ShareID = new(types.UID(fmt.Sprintf("%s/%x", result.Device, SlotsOf(joined[i])|1<<number)))
	}
	return joined
}

// SlotsOf returns the slots of one of the results of JoinSlots, or none for another device.
func SlotsOf(result resourceapi.DeviceRequestAllocationResult) SlotSet {
	if result.ShareID == nil {
		return 0
	}
	return slotsIn(*result.ShareID)
}

func slotsIn(share types.UID) SlotSet {
	_, hex, found := strings.Cut(string(share), "/")
	if !found {
		return 0
	}
	set, _ := strconv.ParseUint(hex, 16, 32) // only JoinSlots puts a slash there
	return SlotSet(set)
}

// Slots names the grant's devices as the allocation does, if they are slots.
func (g Grant) Slots() (devices []string) {
	for _, number := range slotsIn(g.ShareID).Numbers() {
		devices = append(devices, fmt.Sprint(g.Device, "-", number))
	}
	return devices
}

func isAdmin(result resourceapi.DeviceRequestAllocationResult) bool {
	return result.AdminAccess != nil && *result.AdminAccess
}
