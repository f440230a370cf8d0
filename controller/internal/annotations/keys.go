package annotations

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
)

const (
	prefix = api.Domain + "/"
	// maxKeys bounds the work that a pod can cause. We know about sixty.
	maxKeys = 100
)

// Status is what this release does with an annotation.
type Status int

// The statuses.
const (
	Acted   Status = iota // it has its effect
	Idle                  // it is checked, and draws a warning
	Written               // the operator writes it
)

// Key documents one annotation. docs/annotations.md is generated from these.
type Key struct {
	Name, Format, Default, Meaning string
	Status                         Status
}

//go:generate go run ./gendoc ../../../docs/annotations.md

// Keys are all the annotations that we know.
var Keys = []Key{
	{api.AnnotationTFLOPSRequest, "TFLOPS: `10`, `0.5`, `500m`", "the limit", "Dense FP16 compute to reserve.", Acted},
	{api.AnnotationTFLOPSLimit, "TFLOPS", "none", "Compute cap, which [can be changed](#changing-limits). It cancels `compute-percent-request`.", Acted},
	{api.AnnotationVRAMRequest, "memory: `4Gi`, `4G`, `4096Mi`", "the limit", "VRAM to reserve.", Acted},
	{api.AnnotationVRAMLimit, "memory", "the request", "VRAM cap. What lies above the request is borrowed from unreserved memory.", Acted},
	{api.AnnotationVRAMPercent, "0 to 100: `25`, `25%`", "none", "VRAM to reserve, and its cap, as a share of whichever card the pod gets. `vram-request` or `vram-limit` cancels it.", Acted},
	{api.AnnotationComputePercentRequest, "0 to 100: `30`, `30%`", "the limit", "Compute to reserve, as a share of whichever card the pod gets.", Acted},
	{api.AnnotationComputePercentLimit, "0 to 100", "none", "Compute cap as a share of the card.", Acted},
	{api.AnnotationIsolation, "`shared`, `soft`, `hard`, `partitioned`", "`soft`", "A whole card, a limited share, a [fixed share](#hard-shares) or a [partition](#partitions).", Acted},
	{api.AnnotationPartitionID, "a template: `1g.10gb`", "the best fit", "Picks a partition. Without `partitioned`, it draws a warning.", Acted},
	{api.AnnotationGPUCount, "1 to 32", "1", "Number of GPUs, all on one node. Amounts are for each.", Acted},
	{api.AnnotationGPUIndices, "`0, 2`", "any", "The GPUs with these indices. It sets the count.", Acted},
	{api.AnnotationInjectContainer, "names, with commas", "the only container", "Containers that get the GPUs. Init containers and sidecars can be named.", Acted},
	{api.AnnotationContainerGPUCount, "`{\"a\": 1, \"b\": 2}`", "all share all", "Deals the GPUs out in order of name. It does not raise the count.", Acted},
	{api.AnnotationGPUPool, "a GPUPool's name", "the default pool", "With no default pool, any GPU.", Acted},
	{api.AnnotationWorkloadProfile, "a WorkloadProfile's name", "none", "Settings to start from, in the pod's namespace.", Acted},
	{api.AnnotationGPUModel, "`H100_SXM`, `NVIDIA L4`", "any", "The model's alias or product name, in any case.", Acted},
	{api.AnnotationVendor, "a vendor", "its model's or pool's", "The cards' maker. Failing those, [NVIDIA](vendors.md#asking-for-a-card).", Acted},
	{api.AnnotationDedicatedGPU, "true or false", "false", "A whole card of `gpu-model`, which the cluster must have.", Acted},
	{api.AnnotationQoS, "`low`, `medium`, `high`, `critical`", "see below", "`high` and `critical` give the pod a PriorityClass.", Acted},
	{api.AnnotationEnabledReplicas, "0 or more", "all", "Translate only this many pods of each revision of a workload.", Acted},
	{api.AnnotationIsLocalGPU, "true or false", "the pool's, or true", "False asks for a [remote GPU](remote.md).", Acted},
	{api.AnnotationSidecarWorker, "true or false", "false", "True moves the GPU into a [container of its own](remote.md#sidecar-workers).", Acted},
	{api.AnnotationWorkerPodTemplate, "a PodTemplateSpec", "the profile's", "[Places and sizes](remote.md#customising-workers) remote workers.", Acted},
	{api.AnnotationSelectedWorkload, "a TensorFusionWorkload's name", "the owner's name", "The [fixed group](remote.md#shared-workers) of workers to use.", Acted},
	{api.AnnotationEvictionProtection, "duration: `10m`", "none", "For this long after its creation, the queue does not [preempt](queue.md#preemption) the pod, and [defragmentation](compaction.md) does not move it.", Acted},
	{api.LabelDoNotDisrupt, "`true`", "none", "Keep the pod's node from [compaction and defragmentation](compaction.md#protection).", Acted},
	{api.AnnotationGangEnabled, "true or false", "false", "Start the workload's pods [together or not at all](queue.md#gangs).", Acted},
	{api.AnnotationGangMinMembers, "0, or 2 or more", "all", "How many must start together.", Acted},
	{api.AnnotationGangTimeout, "duration", "none", "How long the gang waits before it stands back and tries again.", Acted},
	{api.AnnotationGangLeader, "true or false", "false", "The other pods with its label `gang` are created [only once it runs](gangs.md#leaders).", Acted},
	{api.AnnotationGangWorkerTemplate, "a PodTemplate's name", "the leader itself", "What those pods are like.", Acted},
	{api.AnnotationGangSharedClaim, "true or false", "false", "The whole gang gets one claim of these amounts, on one node.", Acted},
	{api.AnnotationRequireGPUTopology, "true or false", "false", "Require a pod's GPUs to be [near each other](queue.md#several-gpus).", Acted},
	{api.AnnotationGPUTopologyMaxTier, "0 to 3", "1", "How near: 0 NVLink, 1 one NUMA node, 2 any known NUMA nodes, 3 any.", Acted},
	{api.AnnotationGPUTopologySource, "`auto`, `numa`, `vendor`", "`auto`", "With `numa`, NVLink counts for nothing.", Acted},
	{api.AnnotationAutoscale, "true or false", "the profile's, or false", "[Resize the amounts](autoscaling.md) by use.", Acted},
	{api.AnnotationAutoscaleTarget, "`compute`, `vram`, `all`", "the profile's, or `all`", "Which amounts.", Acted},
	{api.AnnotationDisableFeatures, "names, with commas", "none", "Switches for workers. A pod cannot switch its limiter off.", Idle},
	{Name: api.AnnotationGPUIDs, Meaning: "The pod's GPU objects, with commas. The queue writes those that it chose, and corrects them if the scheduler chooses others.", Status: Written},
	{Name: api.AnnotationContainerGPUs, Meaning: "The same for each container, as JSON.", Status: Written},
	{Name: api.AnnotationEffectiveHardSMPercent, Meaning: "A `hard` pod's share of its GPU's SMs, rounded up. With several GPUs, the lowest.", Status: Written},
	{Name: api.AnnotationPortNumber, Meaning: "The host port that the label `host-port` gave.", Status: Written},
	{Name: api.AnnotationComputeSource, Meaning: "`resources`, where a percentage among [those](resources.md) has replaced a profile's or a quota's TFLOPS.", Status: Written},
	{Name: api.AnnotationWarnings, Meaning: "What admission warned of, a line each. The pod also gets them as an event.", Status: Written},
	{Name: api.AnnotationGangGroupKey, Meaning: "The pod's gang, as namespace/workload.", Status: Written},
	{Name: api.AnnotationGangID, Meaning: "Tells a [gang across owners](gangs.md) from others, and from its earlier attempts.", Status: Written},
	{Name: api.AnnotationGangMember, Meaning: "The pod's part in such a gang, and the members that are created later.", Status: Written},
	{Name: api.AnnotationGangDesiredMembers, Meaning: "The gang's size.", Status: Written},
	{Name: api.AnnotationGangRequiredMembers, Meaning: "How many of them must start together.", Status: Written},
	{Name: api.AnnotationGangDeadline, Meaning: "When the gang is rolled back unless those have nodes. It is removed once they do.", Status: Written},
	{Name: api.AnnotationAutoscaled, Meaning: "What the amounts were before the [autoscaler](autoscaling.md) changed them.", Status: Written},
	{Name: api.AnnotationWorker, Meaning: "A [remote](remote.md) client's worker.", Status: Written},
	{Name: api.AnnotationWorkerAddress, Meaning: "Where that worker listens.", Status: Written},
	{Name: api.AnnotationConnectionURL, Meaning: "The same in TensorFusion's form.", Status: Written},
	{Name: api.AnnotationKeys, Meaning: "A fingerprint of the keys in a client's or a shared worker's Secret.", Status: Written},
	{Name: api.AnnotationConnection, Meaning: "A client's connection and workload. Only the operator may change it.", Status: Written},
	{Name: api.AnnotationServes, Meaning: "Whom a remote worker serves. Only the operator may change it.", Status: Written},
	{Name: api.AnnotationDemand, Meaning: "What the pod's claim is made from. Only the operator may change it.", Status: Written},
}

// retired are keys from older examples, which TensorFusion ignores too.
var retired = []string{
	"workload", "replicas", "generate-workload", "client-profile", "auto-resources", "auto-limits", "auto-replicas",
	"auto-scale-target-resource", "standalone-worker-mode", "partition",
}

// checkKeys refuses oversized input, and warns of each annotation that changes nothing.
func (r *reader) checkKeys() {
	var ours []string
	for name := range r.values {
		if strings.HasPrefix(name, prefix) {
			ours = append(ours, name)
		}
	}
	if len(ours) > maxKeys {
		r.refuse(field.TooMany(path(prefix+"*"), len(ours), maxKeys))
		return
	}
	slices.Sort(ours)
	for _, name := range ours {
		i := slices.IndexFunc(Keys, func(key Key) bool { return key.Name == name })
		switch {
		case slices.Contains(retired, strings.TrimPrefix(name, prefix)):
			r.warn(name, "retired, and ignored; the nearest annotation is %s", nearestKey(name))
		case i < 0:
			name = name[:min(len(name), 100)]
			r.warn(name, "unknown annotation; the nearest is %s", nearestKey(name))
		case Keys[i].Status == Written || name == api.AnnotationWorkerPodTemplate:
		case len(r.values[name]) > maxValueBytes:
			r.refuse(field.TooLong(path(name), "", maxValueBytes))
		case Keys[i].Status == Idle && r.has(name):
			r.warn(name, "has no effect in this release")
		}
	}
}

func nearestKey(name string) string {
	distance := func(key Key) int {
		if key.Status == Written {
			return len(name) + len(key.Name)
		}
		return levenshtein.ComputeDistance(name, key.Name)
	}
	return slices.MinFunc(Keys, func(a, b Key) int { return distance(a) - distance(b) }).Name
}
