package translate

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/cli/internal/manifest"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/policy"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/controller/internal/workloads"
	"tensor-fusion.ai/dra/deviceclasses"
)

// addedLabels are those that admission gives a translated pod, beside api.LabelEnabled.
var addedLabels = []string{api.LabelComponent, api.LabelWorkload, api.LabelGPUPool}

// selectedLabels returns those of our labels by which the documents select anything but nodes
// and namespaces: in a selector, a podSelector, a labelSelector and the like.
func selectedLabels(documents []*manifest.Document) sets.Set[string] {
	selected := sets.New[string]()
	for _, document := range documents {
		for _, selector := range (manifest.Part{Value: document.Value}).Find(isSelector) {
			for _, label := range append([]string{api.LabelEnabled}, addedLabels...) {
				if selector.Find(func(p manifest.Part) bool { return p.Child(label).Value != nil || p.Child("key").Value == label }) != nil {
					selected.Insert(label)
				}
			}
		}
	}
	return selected
}

func isSelector(p manifest.Part) bool {
	name := p.Pointer[strings.LastIndex(p.Pointer, "/")+1:]
	return name == "selector" || strings.HasSuffix(name, "Selector") && name != "nodeSelector" && name != "namespaceSelector"
}

// ownField is a path of the downward API to one of our labels or annotations.
var ownField = regexp.MustCompile(`^metadata\.(?:labels|annotations)\['` + regexp.QuoteMeta(api.Domain) + `/.*'\]$`)

// losses says what else differs for a pod once it has a claim of its own.
func (t *translation) losses(part manifest.Part, pod *corev1.Pod, d deviceclasses.Demand) (notes []string) {
	for _, label := range addedLabels {
		if t.selected.Has(label) && pod.Labels[label] == "" {
			notes = append(notes, "a selector in these files has the label "+label+", which admission no longer gives it")
		}
	}
	read := sets.New[string]()
	for _, reference := range part.Find(func(p manifest.Part) bool { return p.Child("fieldPath").Value != nil }) {
		if path, _ := reference.Child("fieldPath").Value.(string); ownField.MatchString(path) {
			read.Insert(path)
		}
	}
	for _, path := range sets.List(read) {
		notes = append(notes, "it reads "+path+", which may now be empty")
	}
	if d.Topology != nil && d.Count > 1 && d.Topology.MaxTier == deviceclasses.TierSameNUMANode {
		notes = append(notes, "its GPUs must now be on one NUMA node, since a claim cannot also allow NVLink; for that, set "+api.AnnotationGPUTopologyMaxTier+" to 0")
	}
	if d.Filter.Vendor == vendors.Ascend && d.Isolation == api.IsolationPartitioned && pod.Spec.RuntimeClassName == nil {
		notes = append(notes, "admission no longer gives it the RuntimeClass ascend; name that if the cluster has it")
	}
	return notes
}

// scaledByRule reports whether the SchedulingConfigTemplate of a workload's pool has it autoscaled.
func (o offline) scaledByRule(workload string, pod *corev1.Pod, d deviceclasses.Demand) bool {
	pool, _ := o.Pool(d.Filter.Pool)
	at := slices.IndexFunc(o.Templates, func(t tfv1.SchedulingConfigTemplate) bool {
		return pool != nil && t.Name == pool.Spec.SchedulingConfigTemplate
	})
	if at < 0 || !policy.Scalable(pod.Annotations, d) {
		return false
	}
	admitted := pod.DeepCopy()
	admitted.Labels = labels.Merge(pod.Labels, labels.Set{
		api.LabelEnabled: "true", api.LabelComponent: "worker", api.LabelWorkload: workloads.Name(workload), api.LabelGPUPool: workloads.Name(d.Filter.Pool),
	})
	return policy.Of(admitted, tfv1.AutoScalingConfig{}, o.Templates[at].Spec.VerticalScalingRules).Enabled()
}
