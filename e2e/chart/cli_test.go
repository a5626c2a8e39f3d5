package chart_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"joiner.sh/joiner/e2e/stack"
)

// forwarder is the part of a kubelet that forwards a port: that of one NATS server, for any pod.
func forwarder(nats string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if _, err := httpstream.Handshake(request, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
			return
		}
		connection := spdy.NewResponseUpgrader().UpgradeResponse(w, request, func(stream httpstream.Stream, replied <-chan struct{}) error {
			if h := stream.Headers(); h.Get(corev1.StreamType) == corev1.StreamTypeData && h.Get(corev1.PortHeader) == "4222" {
				go func() {
					<-replied
					defer func() { _ = stream.Close() }()
					if conn, err := new(net.Dialer).DialContext(request.Context(), "tcp", nats); err == nil {
						go func() { _, _ = io.Copy(stream, conn) }()
						_, _ = io.Copy(conn, stream)
						_ = conn.Close()
					}
				}()
			}
			return nil
		})
		if connection != nil {
			<-connection.CloseChan()
		}
	}
}

func cliFindsTheLog(r *release) {
	t, ctx := r.t, r.ctx
	kubelet := httptest.NewTLSServer(forwarder(r.servers[1].Addr().String()))
	defer kubelet.Close()
	address := netip.MustParseAddrPort(kubelet.Listener.Addr().String())
	_, err := r.Kube.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "system"},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.Addr().String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port())}},
		},
	}, metav1.CreateOptions{})
	must(t, err)
	// The first pod stays pending, so the CLI has to go on to the second.
	must(t, r.Kube.CoreV1().Pods(namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: "joiner-nats-1"}, Target: corev1.ObjectReference{Name: "system"},
	}, metav1.CreateOptions{}))

	const context = "--context=joiner-" + stack.Cluster
	person := r.kubeconfig("person")
	for _, command := range [][]string{{"status", context}, {"events", context}} {
		out, err := run(ctx, t.TempDir(), person, "bin/joiner", append(command, "--nats-timeout=30s")...)
		must(t, err)
		if !strings.Contains(out, "scheduler") {
			t.Errorf("joiner %v says nothing of the scheduler:\n%s", command, out)
		}
	}
	for want, args := range map[string][]string{
		"joiner-reader":          {"--kubeconfig=" + r.kubeconfig("default")},
		"set --joiner-namespace": {"--kubeconfig=" + r.Addresses.Kubeconfig, "--joiner-namespace=default"},
		"context is of cluster":  {context, "--cluster=another"},
	} {
		if _, err := run(ctx, t.TempDir(), person, "bin/joiner", append([]string{"status"}, args...)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("joiner status %v gave %v, want %q", args, err, want)
		}
	}
}
