package stack

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// buildImages makes the images that docker-compose.yaml names, for the engine's architecture.
// Each has a context of its own in bin/images, so that the engine is sent one binary at a time.
func buildImages(ctx context.Context, progress io.Writer, root, tag string, programs ...program) error {
	arch, err := output(ctx, root, nil, "docker", "version", "--format", "{{.Server.Arch}}")
	if err != nil {
		return fmt.Errorf("no Docker engine answers; start one, or use `make dev`, which needs none: %w", err)
	}
	roots, err := output(ctx, filepath.Join(root, ".tools", "caroots"), []string{"CGO_ENABLED=0"}, "go", "run", "-trimpath", ".")
	if err != nil {
		return err
	}
	for _, p := range programs {
		image := "joiner-" + strings.TrimPrefix(p.name, "joiner-") + ":" + tag
		fmt.Fprintln(progress, "building image", image)
		dir := filepath.Join(root, "bin", "images", p.name)
		data, binary, certificates := filepath.Join(dir, "data"), filepath.Join(dir, "entrypoint"), filepath.Join(dir, "ca-certificates.crt")
		if err := os.MkdirAll(data, 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(certificates, []byte(roots+"\n"), 0o644); err != nil {
			return err
		}
		if err := p.build(ctx, progress, root, binary, []string{"GOOS=linux", "GOARCH=" + arch}); err != nil {
			return err
		}
		// Containers run as another user, whom a strict umask would shut out.
		modes := map[string]os.FileMode{data: 0o755, binary: 0o755, certificates: 0o644}
		// A service is its own health check. The parts around it need a program for that.
		if probe := filepath.Join(dir, "probe"); p.dir != "bin" && p != tool("stack") {
			if err := tool("probe").build(ctx, progress, root, probe, []string{"GOOS=linux", "GOARCH=" + arch}); err != nil {
				return err
			}
			modes[probe] = 0o755
		}
		for name, mode := range modes {
			if err := os.Chmod(name, mode); err != nil {
				return err
			}
		}
		if _, err := output(ctx, root, nil, "docker", "build", "--force-rm", "--file", "deploy/Dockerfile", "--tag", image, dir); err != nil {
			return err
		}
	}
	return nil
}
