// Package relay forwards TCP connections, and can cut one client off from one port as a network partition would.
package relay

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Wiring is all that a relay is told.
type Wiring struct {
	// Servers holds the addresses behind each port. A connection goes to any that accepts it, as through a Service.
	Servers map[int][]string `json:"servers"`
	Cuts    []Link           `json:"cuts"`
}

// A Link is the path from one client's IP address to one port.
type Link struct {
	Client string `json:"client"`
	Port   int    `json:"port"`
}

// A Relay takes its wiring by HTTP. The zero value forwards nothing.
type Relay struct {
	mu      sync.Mutex
	wiring  Wiring
	rewired chan struct{}
}

// ServeHTTP replaces the wiring with that in the request's body.
func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var wiring Wiring
	if err := json.NewDecoder(request.Body).Decode(&wiring); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Wire(wiring)
}

// Wire replaces the wiring.
func (r *Relay) Wire(wiring Wiring) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wiring = wiring; r.rewired != nil {
		close(r.rewired)
		r.rewired = nil
	}
}

// await returns once a link is whole, and reports whether it had been cut.
func (r *Relay) await(link Link) (wasCut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; slices.Contains(r.wiring.Cuts, link); wasCut = true {
		if r.rewired == nil {
			r.rewired = make(chan struct{})
		}
		rewired := r.rewired
		r.mu.Unlock()
		<-rewired
		r.mu.Lock()
	}
	return wasCut
}

// Serve forwards a listener's connections, as those of a port, until it is closed.
func (r *Relay) Serve(ctx context.Context, listener net.Listener, port int) error {
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		go r.forward(ctx, client, port)
	}
}

func (r *Relay) forward(ctx context.Context, client net.Conn, port int) {
	defer func() { _ = client.Close() }()
	host, _, _ := net.SplitHostPort(client.RemoteAddr().String())
	link := Link{host, port}
	if r.await(link) {
		return // Across a real partition it would never have connected.
	}
	r.mu.Lock()
	servers := r.wiring.Servers[port]
	r.mu.Unlock()
	dialer := net.Dialer{Timeout: time.Second}
	for _, i := range rand.Perm(len(servers)) {
		if server, err := dialer.DialContext(ctx, "tcp", servers[i]); err == nil {
			go r.carry(link, client, server)
			r.carry(link, server, client)
			return
		}
	}
}

// carry holds bytes and the end of a connection back while the link is cut. They arrive late, as TCP would resend them.
func (r *Relay) carry(link Link, to, from net.Conn) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		r.await(link)
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}
