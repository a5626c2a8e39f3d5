package stack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A program is a Go command that the stack runs.
type program struct {
	name   string
	module string // relative to the checkout
	pkg    string // relative to the module
	dir    string // where the binary goes, relative to the checkout
	// version is stamped in place of the checkout's.
	version string
}

var controlPlane = program{name: "controlplane", module: "e2e/stack/controlplane", pkg: ".", dir: "bin/e2e"}

func tool(name string) program {
	return program{name: name, pkg: "./e2e/stack/cmd/" + name, dir: "bin/e2e"}
}

func (p program) path(root string) string { return filepath.Join(root, p.dir, p.name) }

func programsOf(parts []Part) []program {
	var programs []program
	for _, part := range parts {
		if !slices.Contains(programs, part.program()) {
			programs = append(programs, part.program())
		}
	}
	return programs
}

// Root returns the archive that holds this program, or else the checkout that holds the working directory.
func Root() (string, error) {
	if root := Archive(); root != "" {
		return root, nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, controlPlane.module, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the local stack is built from source: run this inside Joiner's checkout")
}

// Build brings the parts' binaries up to date, and says what takes time on progress.
// The control plane comes with bin/kubectl.
func Build(ctx context.Context, progress io.Writer, parts ...Part) error {
	if Archive() != "" {
		return nil
	}
	root, err := Root()
	if err != nil {
		return err
	}
	// go test runs packages at the same time. One builds, and the others then find nothing to do.
	unlock, err := lock(filepath.Join(root, "bin", "e2e", "build.lock"), syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	for _, p := range programsOf(parts) {
		if err := p.build(ctx, progress, root, p.path(root), nil); err != nil {
			return err
		}
		if p == controlPlane {
			err := os.Symlink(filepath.Join("e2e", p.name), filepath.Join(root, "bin", "kubectl"))
			if err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		}
	}
	return nil
}

// ReadSources lists the directories that the parts are built from. go test caches a result until a
// file that the test read has changed, so a test of other binaries calls this to be run again.
func ReadSources() error {
	root, err := Root()
	if err != nil {
		return err
	}
	for _, dir := range []string{"deploy", "e2e", "internal", "proto", "services"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ os.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	_, err = os.Stat(filepath.Join(root, "go.mod"))
	return err
}

// build leaves it to the go command to tell whether the output is stale.
func (p program) build(ctx context.Context, progress io.Writer, root, output string, env []string) error {
	dir := filepath.Join(root, p.module)
	ldflags, err := p.ldflags(ctx, dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(output); err != nil && p == controlPlane {
		fmt.Fprintln(progress, "building etcd and Kubernetes; with an empty Go cache that takes about 10 minutes on 2 cores")
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags="+ldflags, "-o", output, p.pkg)
	cmd.Dir = dir
	cmd.Env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0"}, env)
	var messages bytes.Buffer
	cmd.Stderr = &messages

	done := make(chan error, 1)
	go func() { done <- cmd.Run() }()
	// A binary that is up to date takes less than the first wait, and is not mentioned.
	for start, wait := time.Now(), 3*time.Second; ; wait = 20 * time.Second {
		select {
		case err := <-done:
			if err != nil {
				return fmt.Errorf("building %s: %w\n%s", p.name, err, &messages)
			}
			return nil
		case <-time.After(wait):
			fmt.Fprintf(progress, "building %s (%s)\n", p.name, time.Since(start).Round(time.Second))
		}
	}
}

func (p program) ldflags(ctx context.Context, dir string) (string, error) {
	if p != controlPlane {
		// make exports the version that it builds with, so that neither relinks the other's binaries.
		if version := cmp.Or(p.version, os.Getenv("BUILD_VERSION")); version != "" {
			return "-X joiner.sh/joiner/internal/model.Version=" + version, nil
		}
		return "", nil
	}
	version, err := output(ctx, dir, nil, "go", "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	if err != nil {
		return "", err
	}
	major, rest, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	minor, _, _ := strings.Cut(rest, ".")
	flags := "-s -w" // Without debugging tables it links in half the time.
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s -X %[1]s.gitCommit=",
			pkg, version, major, minor)
	}
	return flags, nil
}

// output runs one of the developer's tools and returns what it printed.
func output(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	var messages bytes.Buffer
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, &messages)
	}
	return strings.TrimSpace(string(out)), nil
}

// lock takes a file lock, which the kernel frees if this process dies.
func lock(name string, how int) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(name, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		unlock()
		return nil, fmt.Errorf("locking %s: %w", name, err)
	}
	return unlock, nil
}
