package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFlags(t *testing.T) {
	var output strings.Builder
	o, err := parseFlags([]string{"--boot-spread=3s", "--visibility-delay", "1m"}, &output)
	if c := o.config.Cloud; err != nil || c.BootTime != time.Second || c.BootSpread != 3*time.Second || c.VisibilityDelay != time.Minute {
		t.Errorf("got %s, %s, %s, %v", c.BootTime, c.BootSpread, c.VisibilityDelay, err)
	}
	for arg, want := range map[string]string{"--boot-time=-1s": "cannot be negative", "stray": `unexpected argument "stray"`} {
		if _, err := parseFlags([]string{arg}, &output); err == nil || !strings.Contains(output.String(), want) {
			t.Errorf("%s: got %v and %q, want %q", arg, err, output.String(), want)
		}
	}
}

func TestRunAwaitsAnAbsentKubeconfigAndRefusesABadOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	o, err := parseFlags([]string{"--listen=127.0.0.1:0", "--kubeconfig", path}, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if err := run(stopped, o, log); err != nil {
		t.Errorf("stopping while the file is absent: %v", err)
	}
	if err := os.WriteFile(path, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), o, log); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want an error that names the file", err)
	}
}
