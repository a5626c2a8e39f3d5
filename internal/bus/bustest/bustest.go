// Package bustest runs a real NATS server on loopback for tests.
package bustest

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"joiner.sh/joiner/internal/bus"
)

// Server is a NATS server that stops with its test.
type Server struct {
	t      testing.TB
	dir    string
	port   int
	conf   string // a file
	server *server.Server
}

// Start returns a running server with JetStream.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, dir: t.TempDir(), port: server.RANDOM_PORT}
	s.start()
	t.Cleanup(s.stop)
	return s
}

// StartWith is Start with the text of a config file, for users or TLS.
func StartWith(t testing.TB, conf string) *Server {
	t.Helper()
	s := &Server{t: t, dir: t.TempDir(), port: server.RANDOM_PORT, conf: filepath.Join(t.TempDir(), "nats.conf")}
	if err := os.WriteFile(s.conf, []byte(conf), 0o600); err != nil {
		t.Fatal(err)
	}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *Server) start() {
	s.t.Helper()
	options := &server.Options{
		Host: "127.0.0.1", Port: s.port, JetStream: true, StoreDir: s.dir, NoSigs: true, NoLog: true,
	}
	err := options.ProcessConfigFile(s.conf)
	if err == nil {
		s.server, err = server.NewServer(options)
	}
	if err != nil {
		s.t.Fatalf("configure NATS: %v", err)
	}
	s.server.Start()
	if !s.server.ReadyForConnections(time.Minute) {
		s.t.Fatal("NATS did not start")
	}
	if addr, ok := s.server.Addr().(*net.TCPAddr); ok {
		s.port = addr.Port
	}
}

func (s *Server) stop() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// Restart stops the server and starts it again at the same address, with its data.
func (s *Server) Restart() {
	s.stop()
	s.start()
}

// Wipe is Restart with all data lost.
func (s *Server) Wipe() {
	s.stop()
	s.dir = s.t.TempDir()
	s.start()
}

// URL is where it listens.
func (s *Server) URL() string { return s.server.ClientURL() }

// Config returns settings for the cluster "test", with quick polling.
func (s *Server) Config() bus.Config {
	config := bus.DefaultConfig()
	config.URL, config.Cluster, config.Name = s.URL(), "test", "test"
	config.MaxBytes, config.Poll, config.Timeout = 64<<20, 100*time.Millisecond, 10*time.Second
	return config
}

// Connect returns a connection that closes with the test. The log exists when it returns.
func (s *Server) Connect() *bus.Bus {
	s.t.Helper()
	b, err := bus.Connect(s.Config(), slog.New(slog.DiscardHandler))
	if err != nil {
		s.t.Fatalf("connect to NATS: %v", err)
	}
	s.t.Cleanup(b.Close)
	if err := b.Ensure(s.t.Context()); err != nil {
		s.t.Fatalf("create the log: %v", err)
	}
	return b
}
