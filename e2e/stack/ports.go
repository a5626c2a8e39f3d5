package stack

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that kernels give to outgoing connections,
// so that a part still finds its port free when it is restarted.
const (
	firstPort = 20000
	portCount = 12000
)

// ports hands out loopback addresses with a free TCP port.
// It holds the UDP port of the same number, which tells other stacks to keep off.
type ports struct {
	held []io.Closer
}

func (p *ports) reserve(ctx context.Context) (string, error) {
	var (
		config net.ListenConfig
		err    error
	)
	for range 100 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount)))
		var marker, probe io.Closer
		if marker, err = config.ListenPacket(ctx, "udp", address); err != nil {
			continue
		}
		p.held = append(p.held, marker)
		if probe, err = config.Listen(ctx, "tcp", address); err == nil {
			return address, probe.Close()
		}
	}
	return "", fmt.Errorf("finding a free port on 127.0.0.1: %w", err)
}

func (p *ports) release() {
	for _, marker := range p.held {
		_ = marker.Close()
	}
	p.held = nil
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // reserve made the address.
	return port
}
