package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/placement"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/controller/internal/rounds"
	"tensor-fusion.ai/dra/deviceclasses"
)

const annotationRetry = api.Domain + "/retry"

func (w *Writer) prepareClaims(ctx context.Context, receipt *Receipt, release rounds.Release) error {
	pod := release.Pod
	for _, claim := range release.Admit {
		// The UID keeps the mark off another claim of the same name, which nobody has counted.
		admitted := metav1.ObjectMeta{UID: claim.UID, Annotations: map[string]string{api.AnnotationAdmitted: "true"}}
		if err := w.patchClaim(ctx, receipt, pod.Namespace, claim.Name, admitted); err != nil {
			return fmt.Errorf("admit ResourceClaim %s: %w", claim.Name, err)
		}
	}
	name, _ := podclaims.Generated(pod)
	switch {
	case release.Create != nil:
		if err := w.createClaim(ctx, receipt, name, release); err != nil {
			return fmt.Errorf("create ResourceClaim %s: %w", name, err)
		}
	case release.Join && sharesClaim(pod):
		if err := w.patchClaim(ctx, receipt, pod.Namespace, name, metav1.ObjectMeta{OwnerReferences: ownedBy(pod)}); err != nil {
			return fmt.Errorf("join ResourceClaim %s: %w", name, err)
		}
	}
	return nil
}

func sharesClaim(pod *corev1.Pod) bool {
	return pod.Annotations[api.AnnotationGangSharedClaim] == "true" && pod.Annotations[api.AnnotationGangGroupKey] != ""
}

// ownedBy makes a pod the controller of its own claim, or Kubernetes would keep
// that after the pod has finished. A gang's claim has every member as a plain
// owner, so that it goes with the last.
func ownedBy(pod *corev1.Pod) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(!sharesClaim(pod))}}
}

func (w *Writer) createClaim(ctx context.Context, receipt *Receipt, name string, release rounds.Release) error {
	var published []deviceclasses.Listing
	if needsListings(release) {
		published = w.Listings()
	}
	mark := "true"
	if release.Create.BooksPercent() {
		mark = roster.AdmittedPercent
	}
	spec, err := release.Create.SteeredClaimSpec(w.Cluster(), published, release.GPUs)
	if err != nil {
		return err
	}
	// One that exists already is an error too: it may not be what was counted.
	created, err := w.Claims.ResourceClaims(release.Pod.Namespace).Create(ctx, &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: ownedBy(release.Pod), Annotations: map[string]string{api.AnnotationAdmitted: mark}},
		Spec:       spec,
	}, metav1.CreateOptions{})
	if err == nil {
		receipt.Claims = created.ResourceVersion
	}
	return err
}

// needsListings reports whether the claim must suit other cards than those that were chosen for it.
func needsListings(release rounds.Release) bool {
	switch {
	case len(release.GPUs) == 0:
		return release.Create.Isolation != api.IsolationShared || release.Create.Proportional()
	case release.GPUs[0].Part != nil || release.GPUs[0].Slots > 0:
		return placement.Unmodelled(release.Pod) != "" || release.GPUs[0].Slots > 0 && release.Node == "" // the scheduler may take another node
	}
	return release.Create.Proportional()
}

func (w *Writer) patchClaim(ctx context.Context, receipt *Receipt, namespace, name string, metadata metav1.ObjectMeta) error {
	version, err := w.patchMetadata(ctx, "ResourceClaim", client.ObjectKey{Namespace: namespace, Name: name}, metadata)
	if apierrors.IsInvalid(err) {
		version, err = w.updateClaim(ctx, namespace, name, metadata)
	}
	if err == nil {
		receipt.Claims = version
	}
	return err
}

// updateClaim is for a claim whose parameters are not compact JSON with sorted keys.
// A patch would rewrite them, which the API server refuses as a change to the spec.
func (w *Writer) updateClaim(ctx context.Context, namespace, name string, metadata metav1.ObjectMeta) (string, error) {
	claims := w.Claims.ResourceClaims(namespace)
	claim, err := claims.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	claim.UID, claim.ResourceVersion = cmp.Or(metadata.UID, claim.UID), cmp.Or(metadata.ResourceVersion, claim.ResourceVersion)
	claim.OwnerReferences = append(claim.OwnerReferences, metadata.OwnerReferences...)
	for key, value := range metadata.Annotations {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, value)
	}
	if claim, err = claims.Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
		return "", err
	}
	return claim.ResourceVersion, nil
}

// Withdraw empties a claim's api.AnnotationAdmitted and changed limits, unless the claim has changed.
func (w *Writer) Withdraw(ctx context.Context, claim *resourceapi.ResourceClaim) (receipt Receipt, err error) {
	emptied := map[string]string{api.AnnotationAdmitted: ""}
	// The same slots are the same share, so with them the claim would get back limits that nobody has counted.
	if claim.Annotations[api.AnnotationChangedLimits] != "" {
		emptied[api.AnnotationChangedLimits] = ""
	}
	err = w.patchClaim(ctx, &receipt, claim.Namespace, claim.Name, metav1.ObjectMeta{ResourceVersion: claim.ResourceVersion, Annotations: emptied})
	if apierrors.IsConflict(err) {
		return receipt, nil
	}
	return receipt, client.IgnoreNotFound(err)
}

// Retry makes the scheduler try again every pod that it rejected for want of a
// device. A change to any DeviceClass does that; none to the pod or its claim does.
func (w *Writer) Retry(ctx context.Context, now time.Time) error {
	_, err := w.patchMetadata(ctx, "DeviceClass", client.ObjectKey{Name: api.IsolationSoft.DeviceClass()},
		metav1.ObjectMeta{Annotations: map[string]string{annotationRetry: now.UTC().Format(time.RFC3339)}})
	return err
}

// patchMetadata merges metadata into an object of resource.k8s.io, through
// whichever API version the cluster prefers. It returns the resource version.
func (w *Writer) patchMetadata(ctx context.Context, kind string, key client.ObjectKey, metadata metav1.ObjectMeta) (string, error) {
	mapping, err := w.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: resourceapi.GroupName, Kind: kind})
	if err != nil {
		return "", err
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
	if err != nil {
		return "", err
	}
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	err = w.Client.Patch(ctx, object, client.RawPatch(types.StrategicMergePatchType, patch))
	return object.ResourceVersion, err
}
