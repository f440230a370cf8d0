package kinds_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	autoSet   = "autoScalingConfig.autoSetResources"
	rateLimit = "hypervisor.elasticRateLimitParameters"
)

// rule is a check on the field at path, with values on either side of it.
type rule struct {
	kind, path, message string
	good, bad           []string
}

func values(texts ...string) []string { return texts }

func ordered(kind, path, low, high string) rule {
	pair := func(a, b string) string { return fmt.Sprintf("{%s: %q, %s: %q}", low, a, high, b) }
	return rule{kind, path, low + " must not be above " + high,
		values(pair("0.5", ".5"), pair("0.5", ""), pair("", "0.5"), at(low, `"1"`)), values(pair("0.9", "0.10"))}
}

func template(computePercent string) string {
	return fmt.Sprintf("{vendor: V, virtualizationTemplates: [{id: a, name: a, memoryGigabytes: 1, computePercent: %q}]}", computePercent)
}

var rules = []rule{
	{"WorkloadProfile", "resources.requests.vram", "an_amount_of_0_or_more",
		values("4Gi", "4G", "0", `"0"`, "500m", `"1e3"`, "0.5"), values(`"-1"`, "-4Gi", "4GB", "Gi", `""`, `"1e-999999999"`, `"1e999999999"`)},
	{"WorkloadProfile", "resources.requests.tflops", "should be greater than or equal to 0", nil, values("-1", "-0.5")},
	{"WorkloadProfile", "resources.limits.tflops", "spec.resources.limits.tflops", nil, values("true", "false", "{}", "{a: 1}", "[]", "[1]", "1e+30")},
	{"WorkloadProfile", "resources.limits.compute", "a_percentage_from_0_to_100",
		values(`"0"`, `"100"`, `"99.9"`, "12500m", "100", "0.001"), values(`"101"`, `"100.1"`, `"-1"`, "1k", "200000m")},
	{"WorkloadProfile", "resources.requests.compute", "should be less than or equal to 100", nil, values("100.5")},
	{"GPUResourceQuota", "total.requests.compute", "an_amount_of_0_or_more", values("800", `"800"`), values(`"-1"`)},
	{"GPUPool", "capacityConfig.maxResources.tflops", "an_amount_of_0_or_more", values("1k"), values(`"1e-999999999"`)},
	{"WorkloadProfile", "replicas", "spec.replicas", values("2147483647"), values("2147483648")},
	{"WorkloadProfile", "replicas", "must be 0 or more", values("0"), values("-1")},
	{"WorkloadProfile", "gpuCount", "must be a number of GPUs from 1 to 128", values("0", "1", "128"), values("-1", "129")},
	{"WorkloadProfile", "gpuIndices", "must be indices of 0 or more", values("[0, 7]"), values("[0, -1]")},
	{"WorkloadProfile", "isolation", `supported values: "shared", "soft", "hard", "partitioned"`, values("hard"), values("firm")},
	{"WorkloadProfile", "gpuCuont", "unknown field", nil, values("1")},
	{"WorkloadProfile", "gangScheduling.minMembers", "must be 2 or more, or 0 for all of the workload's pods", values("0", "2"), values("1", "-2")},
	{"WorkloadProfile", "gangScheduling.timeout", "must be a duration with a unit, such as 30s, 5m or 1h30m",
		values(`"0"`, "1h30m", "1.5s", "1d12h", "999y"), values(`"5"`, "1day", "-1m", `""`, "9999999999h")},
	{"WorkloadProfile", autoSet + ".targetResource", "must be compute, vram or all", values("all", "VRAM", `""`), values("cpu")},
	{"WorkloadProfile", autoSet + ".targetVRAMPercentile", "must be a number from 0 to 1, such as '0.95'", values(`"0"`, `"1"`, `""`), values(`"95"`, `"-0.1"`, "NaN")},
	{"WorkloadProfile", autoSet + ".marginFraction", "must be a number of 0 or more, such as '1.5'", values(`"2"`, `".5"`), values(`"-1"`, "Inf", "half")},
	ordered("WorkloadProfile", autoSet, "minComputeResourcesRatio", "maxComputeResourcesRatio"),
	ordered("WorkloadProfile", autoSet, "minVRAMResourcesRatio", "maxVRAMResourcesRatio"),
	ordered("TensorFusionWorkload", autoSet, "lowerBoundComputePercentile", "upperBoundComputePercentile"),
	ordered("TensorFusionWorkload", autoSet, "lowerBoundVRAMPercentile", "upperBoundVRAMPercentile"),
	ordered("SchedulingConfigTemplate", rateLimit, "minRefillRate", "maxRefillRate"),
	ordered("SchedulingConfigTemplate", rateLimit, "capacityMin", "capacityMax"),
	{"SchedulingConfigTemplate", "hypervisor.autoFreezeAndResume.intelligenceWarmup.historyDataPeriod", "must be a duration with a unit, such as 30s, 5m or 1h30m",
		values("30s", "1h30m", "1d", "4w", "1y", `"0"`, `""`), values(`"30"`, "-1h", "soon")},
	{"SchedulingConfigTemplate", "hypervisor.autoFreezeAndResume.autoFreeze", "must be never, or a duration with a unit, such as 30m",
		values("[{freezeToMemTTL: never, freezeToDiskTTL: 1w}]"), values("[{freezeToMemTTL: always}]")},
	{"GPUPool", "capacityConfig.oversubscription.tflopsOversellRatio", "must be a percentage from 100 to 100000", values("100", "100000"), values("0", "99", "100001")},
	{"GPUPool", "capacityConfig.oversubscription.vramExpandToHostMem", "must be a percentage from 0 to 100", values("0", "100"), values("-1", "101")},
	{"GPUPool", "componentConfig.hypervisor.portNumber", "must be a port from 0 to 65535", values("65535"), values("65536")},
	{"GPUNode", "settings.autoFreeze", "must be a duration in h, m or s, such as 30s, 5m or 1h30m",
		values("[{qos: low, freezeToMemTTL: 5m0s, freezeToDiskTTL: 2562047h47m16.854775807s}]"), values("[{qos: low, freezeToMemTTL: 1d}]", "[{qos: low, freezeToDiskTTL: -1s}]")},
	{"GPUPool", "capacityConfig.slotsPerGPU", "must be from 2 to 32", values("2", "32"), values("0", "1", "33")},
	{"GPUNode", "settings.tflopsOversellRatio", "must be a percentage from 100 to 100000", values("100"), values("99")},
	{"TensorFusionCluster", "gpuPools", "each pool must have a name of its own", values("[{name: a}, {name: b}]"), values("[{name: a}, {name: b}, {name: a}]")},
	{"TensorFusionCluster", "gpuPools", "must be lower-case letters, digits, '-' and '.', ending in a letter or digit",
		values("[{name: a10.east-1}]"), values("[{name: A10}]", "[{name: a_b}]", "[{name: a-}]", `[{name: ""}]`)},
	{"TensorFusionCluster", "gpuPools", "must be a percentage from 100 to 100000", nil,
		values("[{name: a, specTemplate: {capacityConfig: {oversubscription: {tflopsOversellRatio: 5}}}}]")},
	{"ProviderConfig", "", "must be a percentage from 0 to 100, such as '12.5'", values(template("14.2857"), template("100")), values(template("101"), template("1/7"))},
}

// The rules of an order, which look at its name or at an earlier version.
const (
	poolIsFixed    = "spec.pool cannot be added, changed or removed; create another claim"
	machineIsFixed = "an order's instanceType, region, zone, capacityType and nodeClassRef cannot be changed; create another claim"
	nameIsLabel    = "an order's name may have at most 63 characters, since it becomes a label of its node"
)

func claim(members string) *unstructured.Unstructured {
	return object("GPUNodeClaim", "{tflopsOffered: 1, vramOffered: 1Gi, gpuDeviceOffered: 1, "+members+"}")
}

func messages(schema apiextensionsv1.JSONSchemaProps, into sets.Set[string]) {
	for _, validation := range schema.XValidations {
		into.Insert(validation.Message)
	}
	for _, property := range schema.Properties {
		messages(property, into)
	}
	if schema.Items != nil {
		messages(*schema.Items.Schema, into)
	}
}

var _ = Describe("The schemas", func() {
	for _, r := range rules {
		It(fmt.Sprintf("say of %s %s: %s", r.kind, r.path, r.message), func(ctx SpecContext) {
			spec := func(value string) string {
				if r.path == "" {
					return value
				}
				return at(r.path, value)
			}
			for _, value := range r.good {
				accepted := object(r.kind, spec(value))
				Expect(admin.try(ctx, accepted)).Error().NotTo(HaveOccurred(), value)
				Expect(admin.try(ctx, typed(accepted))).Error().NotTo(HaveOccurred(), "%s, as a Go client writes it back", value)
			}
			for _, value := range r.bad {
				Expect(admin.try(ctx, object(r.kind, spec(value)))).Error().To(MatchError(ContainSubstring(r.message)), value)
			}
		})
	}

	DescribeTable("keep an order what it was", func(ctx SpecContext, before, after, refusal string) {
		stored, changed := claim(before), claim(after)
		Expect(admin.Create(ctx, stored)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) error { return admin.Delete(ctx, stored) })
		changed.SetResourceVersion(stored.GetResourceVersion())
		if err := admin.Update(ctx, changed); refusal == "" {
			Expect(err).NotTo(HaveOccurred())
		} else {
			Expect(err).To(MatchError(ContainSubstring(refusal)))
		}
	},
		Entry("but for its labels", "pool: a, zone: a", "pool: a, zone: a, nodeLabels: {a: b}", ""),
		Entry("unless it names no pool", "zone: a", "zone: b, instanceType: b", ""),
		Entry("in no pool", "zone: a", "zone: a, pool: a", poolIsFixed),
		Entry("in its pool", "pool: a", "pool: b", poolIsFixed),
		Entry("in any pool", "pool: a", "zone: a", poolIsFixed),
		Entry("of its type", "pool: a, instanceType: a", "pool: a, instanceType: b", machineIsFixed),
		Entry("in any region", "pool: a", "pool: a, region: a", machineIsFixed),
		Entry("in its zone", "pool: a, zone: a", "pool: a", machineIsFixed),
		Entry("at its price", "pool: a, capacityType: Spot", "pool: a, capacityType: OnDemand", machineIsFixed),
		Entry("of its class", "pool: a", "pool: a, nodeClassRef: {group: a, version: a, kind: a, name: a}", machineIsFixed),
	)

	It("limit the name of an order, and not of TensorFusion's claims", func(ctx SpecContext) {
		try := func(members string, length int) ([]string, error) {
			named := claim(members)
			named.SetName(strings.Repeat("a", length))
			return admin.try(ctx, named)
		}
		Expect(try("pool: a", 63)).Error().NotTo(HaveOccurred())
		Expect(try("zone: a", 64)).Error().NotTo(HaveOccurred())
		Expect(try("pool: a", 64)).Error().To(MatchError(ContainSubstring(nameIsLabel)))
	})

	It("have no CEL rule without a case here", func(ctx SpecContext) {
		untested := sets.New[string]()
		for _, crd := range definitions(ctx) {
			messages(*crd.Spec.Versions[0].Schema.OpenAPIV3Schema, untested)
		}
		Expect(untested).NotTo(BeEmpty())
		for _, r := range rules {
			untested.Delete(r.message)
		}
		Expect(untested.Delete(poolIsFixed, machineIsFixed, nameIsLabel)).To(BeEmpty())
	})

	It("take a negative remainder in a status, but no amount that hangs a client", func(ctx SpecContext) {
		pool := object("GPUPool", "{}")
		Expect(admin.Create(ctx, pool)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) error { return admin.Delete(ctx, pool) })
		pool.Object["status"] = map[string]any{"virtualAvailableVRAM": "-4Gi"}
		Expect(admin.Status().Update(ctx, pool)).To(Succeed())
		Expect(pool.Object["status"]).To(HaveKeyWithValue("phase", "Pending"))
		pool.Object["status"] = map[string]any{"virtualAvailableVRAM": "1e-999999999"}
		Expect(admin.Status().Update(ctx, pool)).To(MatchError(ContainSubstring("an_amount")))
	})
})
