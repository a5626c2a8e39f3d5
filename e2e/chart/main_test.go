// Package chart_test installs the Helm chart on a real API server, and runs what it describes.
package chart_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"joiner.sh/joiner/e2e/stack"
)

const namespace = "joiner"

var root string

func TestMain(m *testing.M) {
	if err := build(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func build(ctx context.Context) (err error) {
	if root, err = stack.Root(); err != nil {
		return err
	}
	if out, err := exec.CommandContext(ctx, "make", "-C", root, "bin/tools/helm", "bin/joiner").CombinedOutput(); err != nil {
		return fmt.Errorf("building Helm and the CLI: %w\n%s", err, out)
	}
	return stack.Build(ctx, os.Stdout, stack.Parts()...)
}

// run runs a program in the checkout. It can find no cluster but that of the kubeconfig.
func run(ctx context.Context, home, kubeconfig, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = root
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig, "PATH=" + filepath.Join(root, "bin")}
	var messages bytes.Buffer
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", program, err, out, &messages)
	}
	return string(out), err
}

func helm(t *testing.T, kubeconfig string, args ...string) (string, error) {
	t.Helper()
	return run(t.Context(), t.TempDir(), kubeconfig, "bin/tools/helm", append(args, "--namespace", namespace)...)
}

// required holds the values that have no default.
const required = "--set=cluster=" + stack.Cluster + ",image.registry=registry.invalid,image.tag=v1,launcher.region=us-west-2"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
