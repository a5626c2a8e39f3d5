package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/console"
)

type consoleOptions struct {
	source  sourceOptions
	at      point
	listen  string
	console console.Options
}

func newConsole() *cobra.Command {
	o := consoleOptions{console: console.DefaultOptions()}
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Serve a read-only web view of a log or a recording",
		Long:  "Serve a read-only web view of a log or a recording. It prints the address, and runs until Ctrl-C.",
		Example: `  # Follow the local stack, or the log that JOINER_NATS_URL names
  joiner console

  # Look at one moment of an incident
  joiner console --from incident.jlog --at 2026-01-31T14:05:00Z`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.console.Validate(); err != nil {
				return err
			}
			return o.source.read(cmd, func(ctx context.Context, s *opened) error { return o.run(ctx, cmd, s) })
		},
	}
	o.source.addFlags(cmd)
	cmd.Flags().Var(&o.at, "at", "stay at this sequence, RFC 3339 time, or time ago such as 30m")
	cmd.Flags().StringVar(&o.listen, "listen", service.DefaultOptions().Listen, "the `address` to serve at; port 0 picks a free one")
	o.console.AddFlags(cmd.Flags())
	addStaleAfter(cmd, &o.console.StaleAfter)
	return cmd
}

func (o *consoleOptions) run(ctx context.Context, cmd *cobra.Command, s *opened) error {
	// Listen first, so that a port in use is reported before a long recording is read.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	defer listener.Close()

	var following sync.WaitGroup
	defer following.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var view *console.Console
	if s.current && o.at.IsZero() {
		env := &service.Env{Name: "console", Options: service.DefaultOptions(), Log: quiet, Bus: s.bus, Registry: prometheus.NewRegistry()}
		env.Options.Bus.Cluster = s.Cluster
		var follow func(context.Context)
		view, follow = console.Live(env, o.console)
		following.Go(func() { follow(ctx) })
	} else if view, err = console.At(ctx, s.Source, o.at.Point, o.console); err != nil {
		return err
	}
	s.meter.stop()
	s.Progress = nil

	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() {
		cmd.PrintErrln("warning: the console has no login, and whoever reaches this address can read the log")
	}
	cmd.Printf("The console is at http://%s/ until Ctrl-C.\n", listener.Addr())
	server := &http.Server{Handler: view.Handler(), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return &exitError{exitFailed, fmt.Errorf("serve the console: %w", err)}
	}
	return nil
}
