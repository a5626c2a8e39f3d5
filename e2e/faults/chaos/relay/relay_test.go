package relay

import (
	"io"
	"net"
	"testing"
	"time"
)

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// awaitHeld returns once the relay is holding something back.
func (r *Relay) awaitHeld() {
	for held := false; !held; <-time.After(time.Millisecond) {
		r.mu.Lock()
		held = r.rewired != nil
		r.mu.Unlock()
	}
}

func TestACutDelaysOldConnectionsAndLosesNewOnes(t *testing.T) {
	must := func(_ int, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	front, back, r := listen(t), listen(t), &Relay{}
	whole := Wiring{Servers: map[int][]string{1: {back.Addr().String()}}}
	cut := Wiring{Servers: whole.Servers, Cuts: []Link{{"127.0.0.1", 1}}}
	r.Wire(whole)
	go func() { _ = r.Serve(t.Context(), front, 1) }()
	dial := func() net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", front.Addr().String())
		must(0, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	old := dial()
	server, err := back.Accept()
	must(0, err)
	defer func() { _ = server.Close() }()

	r.Wire(cut)
	must(io.WriteString(old, "late"))
	must(0, old.Close())
	r.awaitHeld()
	r.Wire(whole)
	if got, err := io.ReadAll(server); string(got) != "late" || err != nil {
		t.Errorf("the server read %q, %v", got, err)
	}

	r.Wire(Wiring{Servers: map[int][]string{2: whole.Servers[1]}, Cuts: []Link{{"127.0.0.1", 2}}})
	front = listen(t)
	go func() { _ = r.Serve(t.Context(), front, 2) }()
	during := dial()
	r.awaitHeld()
	r.Wire(Wiring{Servers: map[int][]string{2: whole.Servers[1]}})
	if _, err := during.Read(make([]byte, 1)); err == nil {
		t.Error("a connection made during a cut was kept")
	}
}
