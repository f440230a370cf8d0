// Tests read the Prometheus Operator's CustomResourceDefinitions from this release.
// Nothing imports it, so `go mod tidy` would drop it: upgrade it by hand.
module tensor-fusion.ai/dra/tools/prometheus-operator

go 1.26.6

require github.com/prometheus-operator/prometheus-operator v0.93.0
