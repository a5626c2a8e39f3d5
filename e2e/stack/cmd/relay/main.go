// Command relay stands between the services and all that they talk to, so that `make chaos` can cut links.
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"joiner.sh/joiner/e2e/faults/chaos/relay"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: relay CONTROL_ADDRESS ADDRESS...")
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, "relay:", run(context.Background(), os.Args[1], os.Args[2:]))
	os.Exit(1)
}

func run(ctx context.Context, control string, addresses []string) error {
	r, failed := &relay.Relay{}, make(chan error)
	for _, address := range addresses {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return err
		}
		_, digits, _ := net.SplitHostPort(listener.Addr().String())
		port, _ := strconv.Atoi(digits)
		go func() { failed <- r.Serve(ctx, listener, port) }()
	}
	server := &http.Server{Addr: control, Handler: r, ReadHeaderTimeout: time.Minute}
	go func() { failed <- server.ListenAndServe() }()
	return <-failed
}
