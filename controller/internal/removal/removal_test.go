package removal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"

	"tensor-fusion.ai/dra/api"
)

// pages serves one claim a page between two times, and none otherwise.
type pages struct {
	resourceclient.ResourceClaimInterface
	claims []resourceapi.ResourceClaim
	err    error
	from   time.Time
	until  time.Time
}

func (p pages) List(_ context.Context, options metav1.ListOptions) (*resourceapi.ResourceClaimList, error) {
	var page resourceapi.ResourceClaimList
	if time.Now().Before(p.from) || !time.Now().Before(p.until) {
		return &page, nil
	}
	if p.err != nil {
		return nil, p.err
	}
	at, _ := strconv.Atoi(options.Continue)
	if page.Items = p.claims[at : at+1]; at+1 < len(p.claims) {
		page.Continue = strconv.Itoa(at + 1)
	}
	return &page, nil
}

func claim(driver string, pods ...string) resourceapi.ResourceClaim {
	claim := resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns"}}
	claim.Status.Allocation = &resourceapi.AllocationResult{}
	claim.Status.Allocation.Devices.Results = []resourceapi.DeviceRequestAllocationResult{{Driver: driver}}
	for _, pod := range pods {
		claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourceapi.ResourceClaimConsumerReference{Resource: "pods", Name: pod})
	}
	return claim
}

func TestAwait(t *testing.T) {
	var dozen []string
	for i := range 12 {
		dozen = append(dozen, fmt.Sprintf("p%02d", i))
	}
	type claims = []resourceapi.ResourceClaim
	for name, test := range map[string]struct {
		claims  claims
		err     error
		after   time.Duration
		lasting time.Duration
		want    string
	}{
		"idle claims and other drivers' are no obstacle": {claims: claims{{}, claim(api.DriverName), claim("nic.example.com", "a")}, lasting: time.Hour},
		"pods that end in time are waited for":           {claims: claims{claim(api.DriverName, "a")}, lasting: 50 * time.Second},
		"so is an API server that comes back":            {err: errors.New("unavailable"), lasting: 50 * time.Second},
		"each pod is named once, from every page": {
			claims: claims{claim(api.DriverName, "b"), {}, claim(api.DriverName, "b", "a")}, lasting: time.Hour, want: "plugin: ns/a, ns/b. End them",
		},
		"the gap between one pod and the queue's next is no all-clear": {
			claims: claims{claim(api.DriverName, "next")}, after: 3 * time.Second, lasting: time.Hour, want: "plugin: ns/next. End them",
		},
		"a long list is cut short":  {claims: claims{claim(api.DriverName, dozen...)}, lasting: time.Hour, want: "ns/p09 and 2 more."},
		"no answer is no all-clear": {err: errors.New("forbidden"), lasting: time.Hour, want: "list ResourceClaims: forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				err := Await(t.Context(), pages{claims: test.claims, err: test.err, from: time.Now().Add(test.after), until: time.Now().Add(test.lasting)}, time.Minute)
				if g := NewWithT(t); test.want == "" {
					g.Expect(err).NotTo(HaveOccurred())
				} else {
					g.Expect(err).To(MatchError(ContainSubstring(test.want)))
				}
			})
		})
	}
}
