// Command nats is a NATS server with JetStream, for the local stack.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:4222", "`address` for clients")
	monitor := flag.String("monitor", "127.0.0.1:8222", "`address` for /healthz and the other monitoring pages")
	store := flag.String("store", "", "`directory` for JetStream's data (required)")
	config := flag.String("config", "", "a NATS config `file`, for its users; without one, any client may do anything")
	flag.Parse()
	if err := run(*listen, *monitor, *store, *config); err != nil {
		fmt.Fprintln(os.Stderr, "nats:", err)
		os.Exit(1)
	}
}

func run(listen, monitor, store, config string) error {
	if store == "" {
		return errors.New("--store is required: name a directory for JetStream's data")
	}
	opts := &server.Options{}
	err := opts.ProcessConfigFile(config)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	opts.JetStream, opts.StoreDir = true, store
	if opts.Host, opts.Port, err = hostPort(listen); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if opts.HTTPHost, opts.HTTPPort, err = hostPort(monitor); err != nil {
		return fmt.Errorf("--monitor: %w", err)
	}
	srv, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	srv.ConfigureLogger()
	srv.Start() // The server handles SIGINT and SIGTERM itself.
	srv.WaitForShutdown()
	return nil
}

func hostPort(address string) (string, int, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("%q is not a port number", port)
	}
	return host, int(number), nil
}
