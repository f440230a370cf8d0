// Package doctor checks that a cluster can run the driver, and says how to fix what is wrong.
package doctor

import (
	"context"
	"fmt"

	"tensor-fusion.ai/dra/controller/cli/internal/kube"
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK      Status = "OK"
	Warning Status = "WARN"
	Failure Status = "FAIL"
	// Skipped checks could not be made.
	Skipped Status = "SKIP"
)

// Finding is one line of the report.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

func ok(format string, args ...any) Finding {
	return Finding{Status: OK, Message: fmt.Sprintf(format, args...)}
}
func warn(message, fix string) Finding { return Finding{Status: Warning, Message: message, Fix: fix} }
func fail(message, fix string) Finding { return Finding{Status: Failure, Message: message, Fix: fix} }

// orOK returns the findings, or else that all is well.
func orOK(findings []Finding, format string, args ...any) []Finding {
	if len(findings) == 0 {
		return []Finding{ok(format, args...)}
	}
	return findings
}

// Examine makes every check that the user's rights allow. It stores nothing: the one pod
// that it sends, to a namespace, is a dry run.
func Examine(ctx context.Context, cluster *kube.Cluster, namespace string) ([]Finding, error) {
	e, err := newExam(ctx, cluster, namespace)
	if err != nil {
		return nil, err
	}
	var report []Finding
	for _, check := range []struct {
		name string
		run  func(context.Context) ([]Finding, error)
	}{
		{"Kubernetes", e.kubernetes}, {"Feature gates", e.gates}, {"Device classes", e.classes}, {"Operator", e.operator}, {"Webhook", e.webhook},
		{"Kubelet plugin", e.plugin}, {"Kubelets", e.kubelets}, {"CDI", e.cdi}, {"Drivers", e.drivers}, {"Device plugins", e.rivals}, {"Pools", e.pools},
	} {
		findings, err := check.run(ctx)
		if lacking := kube.Lacking(err); lacking != "" {
			findings = append(findings, Finding{Status: Skipped, Message: "Needs the right to " + lacking})
		} else if err != nil {
			findings = append(findings, Finding{Status: Skipped, Message: kube.Required(err).Error()})
		}
		for _, finding := range findings {
			finding.Check = check.name
			report = append(report, finding)
		}
	}
	return report, ctx.Err()
}
