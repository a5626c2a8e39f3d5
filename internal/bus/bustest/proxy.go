package bustest

import (
	"bytes"
	"io"
	"net"

	"github.com/nats-io/nats-server/v2/server"
)

// Proxy returns another URL for the server. What the server sends goes through change, and a nil result hangs up.
func (s *Server) Proxy(change func([]byte) []byte) string {
	s.t.Helper()
	ctx, address := s.t.Context(), s.server.Addr().String()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		upstream, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return
		}
		defer func() { _ = upstream.Close() }()
		go func() { _, _ = io.Copy(upstream, client) }()
		for buffer := make([]byte, 64<<10); ; {
			n, err := upstream.Read(buffer)
			if err != nil {
				return
			}
			data := change(buffer[:n])
			if data == nil {
				return
			}
			_, _ = client.Write(data)
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return "nats://" + listener.Addr().String()
}

// AsVersion returns another URL for the server, at which it gives another version number.
func (s *Server) AsVersion(version string) string {
	s.t.Helper()
	return s.Proxy(func(data []byte) []byte {
		// The server repeats its INFO after the handshake, and that can come in one read with other lines.
		return bytes.ReplaceAll(data, []byte(`"version":"`+server.VERSION+`"`), []byte(`"version":"`+version+`"`))
	})
}
