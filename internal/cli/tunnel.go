package cli

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// tunnel reaches NATS through the API server, as kubectl port-forward does. It opens no local port,
// and each connection finds a pod anew, so a command outlives the pod that it started with.
type tunnel struct {
	access    *rest.Config
	client    rest.Interface
	namespace string
	pods      []string
}

// Dial uses only the port of the address.
func (t *tunnel) Dial(_, address string) (net.Conn, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, pod := range t.pods {
		conn, err := t.forward(pod, port)
		if err == nil {
			return conn, nil
		}
		failures = append(failures, fmt.Errorf("port-forward to %s: %w", pod, err))
	}
	return nil, errors.Join(failures...)
}

func (t *tunnel) forward(pod, port string) (net.Conn, error) {
	connection, err := t.upgrade(pod)
	if err != nil {
		return nil, err
	}
	data, greeting, err := openPort(connection, port)
	if err != nil {
		_ = connection.Close()
		return nil, err
	}
	// The NATS client sets deadlines. A port-forward stream has none, so a pipe goes in between.
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(data, far)
		_ = connection.Close()
	}()
	go func() {
		_, _ = far.Write(greeting)
		_, _ = io.Copy(far, data)
		_ = far.Close()
	}()
	return near, nil
}

func (t *tunnel) upgrade(pod string) (httpstream.Connection, error) {
	url := t.client.Post().Namespace(t.namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(t.access)
	if err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, t.access)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	connection, _, err := portforward.NewFallbackDialerForStreaming(websocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return connection, err
}

// openPort waits for the start of the server's greeting, as a kubelet also forwards to a pod that does not listen.
func openPort(connection httpstream.Connection, port string) (data httpstream.Stream, greeting []byte, err error) {
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return connection.CreateStream(headers)
	}
	problems, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, nil, err
	}
	_ = problems.Close() // only for writing
	go func() {
		if n, _ := io.Copy(io.Discard, problems); n > 0 {
			_ = connection.Close()
		}
	}()
	if data, err = open(corev1.StreamTypeData); err != nil {
		return nil, nil, err
	}
	greeting = make([]byte, 1)
	if _, err := io.ReadFull(data, greeting); err != nil {
		return nil, nil, errors.New("NATS does not answer in the pod")
	}
	return data, greeting, nil
}
