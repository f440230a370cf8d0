// Package tunnel brings the operator's console to the user's loopback, with their token.
package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"tensor-fusion.ai/dra/controller/cli/internal/kube"
)

const (
	portName = "console"
	loopback = "127.0.0.1"
)

// Forward is an open port.
type Forward struct {
	URL   string
	pod   string
	ended chan error
}

// Open forwards a local port, or any for 0, until the context ends.
func Open(ctx context.Context, cluster *kube.Cluster, local uint16) (*Forward, error) {
	namespace := cluster.SystemNamespace(ctx)
	denied := &kube.DeniedError{Verb: "create", Resource: "pods/portforward", Namespace: namespace}
	pods, err := cluster.Pods(ctx, namespace, kube.NameLabel+"="+kube.Operator)
	if kube.Lacking(err) != "" {
		return nil, fmt.Errorf("%w; or ask an administrator for an address of the Service tensor-fusion-console", kube.Required(errors.Join(err, denied)))
	} else if err != nil {
		return nil, err
	}
	pod, port, err := choose(pods, namespace)
	if err != nil {
		return nil, err
	}
	dialer, err := dialerFor(cluster, pod)
	if err != nil {
		return nil, err
	}
	ready := make(chan struct{})
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(ctx, dialer, []string{loopback}, []string{fmt.Sprintf("%d:%d", local, port)}, ready, io.Discard, io.Discard)
	if err != nil {
		return nil, err
	}
	f := &Forward{pod: pod.Name, ended: make(chan error, 1)}
	go func() { f.ended <- forwarder.ForwardPorts() }()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-f.ended:
		if strings.Contains(fmt.Sprint(err), "is forbidden") { // the library keeps only the text
			return nil, kube.Required(denied)
		}
		return nil, fmt.Errorf("forward a port to pod %s: %w", pod.Name, err)
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return nil, err
	}
	f.URL = fmt.Sprintf("http://%s:%d/", loopback, ports[0].Local) //nolint:nosprintfhostport // the host is IPv4
	return f, nil
}

// Wait returns once the port is closed.
func (f *Forward) Wait() error {
	if err := <-f.ended; err != nil {
		return fmt.Errorf("the way to pod %s is closed, so run the command again: %w", f.pod, err)
	}
	return nil
}

// choose returns a ready pod that serves the console, and its port.
func choose(pods []corev1.Pod, namespace string) (*corev1.Pod, int32, error) {
	if len(pods) == 0 {
		return nil, 0, fmt.Errorf("the operator has no pod in namespace %s; if the chart is elsewhere, give --system-namespace", namespace)
	}
	err := errors.New("the operator serves no console; set the chart's console.enabled")
	for i := range pods {
		for _, port := range pods[i].Spec.Containers[0].Ports {
			if port.Name != portName {
				continue
			}
			if kube.Ready(&pods[i]) {
				return &pods[i], port.ContainerPort, nil
			}
			err = errors.New("no pod of the operator is ready; `kubectl tensorfusion doctor` says more")
		}
	}
	return nil, 0, err
}

// dialerFor tries WebSockets and then SPDY, as kubectl does.
func dialerFor(cluster *kube.Cluster, pod *corev1.Pod) (httpstream.Dialer, error) {
	address := cluster.Core.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(cluster.Config)
	if err != nil {
		return nil, err
	}
	webSockets, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, cluster.Config)
	if err != nil {
		return nil, err
	}
	older := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	return portforward.NewFallbackDialerForStreaming(webSockets, older, func(error) bool { return true }), nil
}
