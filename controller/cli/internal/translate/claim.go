package translate

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	resourceapi "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	drav1beta1 "k8s.io/dynamic-resource-allocation/api/v1beta1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/cli/internal/manifest"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/deviceclasses"
)

// annotatedOnlyError says why a pod has no native equivalent.
type annotatedOnlyError string

func (e annotatedOnlyError) Error() string { return string(e) }

const fromSlices = "add --from-cluster, or give the output of `kubectl get resourceslices -o yaml` with --using"

// claimOf returns the claim that the queue would make, without its choice of a GPU, and what to know of it.
func (o offline) claimOf(d deviceclasses.Demand) (spec resourceapi.ResourceClaimSpec, notes []string, err error) {
	cluster, devices := o.Cluster(), o.devices
	supposed := len(devices) == 0 && d.Isolation != api.IsolationPartitioned
	if supposed {
		devices = o.supposed(d)
	}
	slotted := cluster.WholeGPUsOnly != "" && d.Isolation.Fractional()
	if slotted && d.Count > 1 {
		return spec, nil, annotatedOnlyError("with slots, only the queue can spread a fraction over several GPUs")
	}
	if slotted && supposed { // on a larger card than was given, the cap would be that of its slots
		d.Limits.VRAMBytes = cmp.Or(d.Limits.VRAMBytes, d.Requests.VRAMBytes)
	}
	switch spec, err = d.ClaimSpec(cluster, devices); {
	case err != nil && len(devices) > 0:
		return spec, nil, err
	case err != nil && d.Isolation == api.IsolationPartitioned:
		return spec, nil, errors.New("a partition's template depends on the cards: " + fromSlices)
	case err != nil:
		return spec, nil, errors.New("its amounts depend on the card's size: give --card MODEL=VRAM, " + fromSlices)
	}
	requests := spec.Devices.Requests
	if slotted {
		if len(requests) > 1 || requests[0].Exactly.Count > deviceclasses.MostMatchedSlots {
			return spec, nil, annotatedOnlyError("it takes more slots than an older scheduler can search for, so only the queue can place it")
		}
		note := "it takes " + text.Count(requests[0].Exactly.Count, "slot") + ", and must be translated again once the cluster has no slots"
		if supposed {
			askForSlotsOfAtLeast(requests[0].Exactly, d, devices)
		} else {
			note += "; it keeps to cards of one size, which " + api.AnnotationGPUModel + " chooses"
		}
		notes = append(notes, note)
	}
	if cluster.WholeGPUsOnly != "" && slices.ContainsFunc(requests, func(r resourceapi.DeviceRequest) bool { return r.Exactly == nil }) {
		return spec, nil, annotatedOnlyError("its claim needs a choice for each model, which an older cluster may drop; name one with " + api.AnnotationGPUModel)
	}
	if d.Proportional() && !slotted {
		notes = append(notes, "its percentage is now a fixed amount for each of the models that are known here, and it runs on no other")
	}
	if review := cluster.ReviewClaim(spec.Devices, nil, field.NewPath("devices")); len(review.Errors) > 0 {
		return spec, nil, annotatedOnlyError("admission would refuse its claim: " + review.Errors.ToAggregate().Error())
	}
	return spec, notes, nil
}

// askForSlotsOfAtLeast replaces the last selector, which holds a claim to the very size of a card: the user gave that roughly.
func askForSlotsOfAtLeast(request *resourceapi.ExactDeviceRequest, d deviceclasses.Demand, devices []deviceclasses.Listing) {
	card := devices[slices.IndexFunc(devices, func(card deviceclasses.Listing) bool {
		return d.Accepts(card) && int64(card.SlotsFor(d.RequestsOn(card))) == request.Count
	})]
	const mebibyte = 1 << 20 // as a slot's size is rounded
	all := d.RequestsOn(card)
	each := deviceclasses.Amounts{MilliTFLOPS: all.MilliTFLOPS / request.Count, VRAMBytes: all.VRAMBytes / request.Count / mebibyte * mebibyte}
	request.Selectors[len(request.Selectors)-1] = each.AtLeast()
}

// templateOf names a template after its spec, which Kubernetes does not let change.
func (o offline) templateOf(owner metav1.ObjectMeta, spec resourceapi.ResourceClaimSpec) (name string, _ *manifest.Document, _ error) {
	const longestStem = 45
	data, err := json.Marshal(spec)
	if err != nil {
		return "", nil, err
	}
	stem, sum := owner.Name+owner.GenerateName, sha256.Sum256(data)
	name = strings.TrimPrefix(fmt.Sprintf("%s-gpu-%x", strings.TrimRight(stem[:min(len(stem), longestStem)], "-."), sum[:3]), "-")
	template := resourceapi.ResourceClaimTemplate{
		TypeMeta:   metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "ResourceClaimTemplate"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: owner.Namespace},
		Spec:       resourceapi.ResourceClaimTemplateSpec{Spec: spec},
	}
	document, err := manifest.Of(template)
	if o.beta {
		old := resourcev1beta1.ResourceClaimTemplate{TypeMeta: metav1.TypeMeta{APIVersion: resourcev1beta1.SchemeGroupVersion.String(), Kind: template.Kind}}
		if err := drav1beta1.Convert_v1_ResourceClaimTemplate_To_v1beta1_ResourceClaimTemplate(&template, &old, nil); err != nil {
			return "", nil, err
		}
		document, err = manifest.Of(old)
	}
	if err != nil {
		return "", nil, err
	}
	return name, document, document.Patch("", []jsonpatch.Operation{{Operation: "remove", Path: "/spec/metadata"}}) // it is empty
}
