package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// An imageBuilder makes the images that docker-compose.yaml names, for the engine's architecture.
type imageBuilder struct {
	root, tag string
	env       []string
	caRoots   string

	mu       sync.Mutex
	progress io.Writer
}

// Write lets several builds share the progress.
func (b *imageBuilder) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.progress.Write(line)
}

func buildImages(ctx context.Context, progress io.Writer, root, tag string, programs ...program) error {
	arch, err := output(ctx, root, nil, "docker", "version", "--format", "{{.Server.Arch}}")
	if err != nil {
		return fmt.Errorf("no Docker engine answers; start one, or use `make dev`, which needs none: %w", err)
	}
	b := &imageBuilder{root: root, tag: tag, env: []string{"GOOS=linux", "GOARCH=" + arch}, progress: progress}
	b.caRoots, err = output(ctx, filepath.Join(root, ".tools", "caroots"), []string{"CGO_ENABLED=0"}, "go", "run", "-trimpath", ".")
	if err != nil {
		return err
	}
	// One compiler at a time, so that shared packages compile once. Docker works meanwhile.
	var packing errgroup.Group
	for _, p := range programs {
		if err = b.fill(ctx, p); err != nil {
			break
		}
		packing.Go(func() error { return b.pack(ctx, p) })
	}
	return errors.Join(err, packing.Wait())
}

// dir is an image's own context, so that the engine is sent one binary at a time.
func (b *imageBuilder) dir(p program) string { return filepath.Join(b.root, "bin", "images", p.name) }

func (b *imageBuilder) fill(ctx context.Context, p program) error {
	dir := b.dir(p)
	data, certificates := filepath.Join(dir, "data"), filepath.Join(dir, "ca-certificates.crt")
	if err := os.MkdirAll(data, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(certificates, []byte(b.caRoots+"\n"), 0o644); err != nil {
		return err
	}
	binaries := map[string]program{"entrypoint": p}
	// A service is its own health check. The parts around it need a program for that.
	if p.dir != "bin" && p != tool("stack") {
		binaries["probe"] = tool("probe")
	}
	// Containers run as another user, whom a strict umask would shut out.
	for name, binary := range binaries {
		if err := binary.build(ctx, b, b.root, filepath.Join(dir, name), b.env); err != nil {
			return err
		}
		if err := os.Chmod(filepath.Join(dir, name), 0o755); err != nil {
			return err
		}
	}
	return errors.Join(os.Chmod(data, 0o755), os.Chmod(certificates, 0o644))
}

func (b *imageBuilder) pack(ctx context.Context, p program) (err error) {
	image := "joiner-" + strings.TrimPrefix(p.name, "joiner-") + ":" + b.tag
	fmt.Fprintln(b, "building image", image)
	for range 3 {
		_, err = output(ctx, b.root, nil, "docker", "build", "--force-rm", "--file", "deploy/Dockerfile", "--tag", image, b.dir(p))
		// Docker's classic builder trips over an image in its cache that is being written or removed.
		if err == nil || !strings.Contains(err.Error(), "unable to find image") {
			break
		}
	}
	return err
}
