// Command release builds Joiner's archives and images. The Makefile calls it, from the checkout's root.
// It is a module of its own, so that its registry client stays out of the product's go.mod.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

const usage = `usage:
  release dist   --version=V --platforms='OS/ARCH ...' [--out=DIR]
  release images --version=V [--services='NAME ...'] [--registry=PREFIX]
  release push   --version=V [--services='NAME ...'] --registry=PREFIX --archs='ARCH ...'`

// A version is also an image's tag and part of a file's name.
var versionPattern = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

type release struct {
	version  string
	registry string
	services []string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) (err error) {
	if len(args) == 0 {
		return errors.New(usage)
	}
	var r release
	flags := flag.NewFlagSet("release", flag.ContinueOnError)
	flags.StringVar(&r.version, "version", "", "the version to stamp, and the images' tag")
	flags.StringVar(&r.registry, "registry", "", "what comes before /joiner-SERVICE in an image's name")
	services := flags.String("services", "", "the services to make images of (default: all)")
	platforms := flags.String("platforms", "", "the platforms to make archives for")
	archs := flags.String("archs", "", "the architectures to push")
	out := flags.String("out", "dist", "the directory for the archives")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	if !versionPattern.MatchString(r.version) {
		return fmt.Errorf("VERSION is %q, and must be letters, digits, dots, - and _, as an image's tag is", r.version)
	}
	if r.services, err = chooseServices("services", list(*services)); err != nil {
		return err
	}
	switch args[0] {
	case "dist":
		return r.dist(ctx, *out, list(*platforms))
	case "images":
		return r.images(ctx)
	case "push":
		return r.push(ctx, list(*archs))
	}
	return errors.New(usage)
}

// list splits at spaces and commas.
func list(text string) []string {
	return slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(text, ",", " "))))
}

// chooseServices checks names against the directory of commands. No name means all but the CLI.
func chooseServices(dir string, names []string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: run this in the checkout's root", err)
	}
	var all []string
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "joiner" {
			all = append(all, entry.Name())
		}
	}
	for _, name := range names {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("SERVICE is %q, and must be one of %s", name, strings.Join(all, ", "))
		}
	}
	if len(names) == 0 {
		return all, nil
	}
	return names, nil
}

// compile returns the path of a command's binary for a platform. The go command tells whether it is stale.
func (r release) compile(ctx context.Context, pkg, platform string) (string, error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	binary := filepath.Join("bin", "release", goos+"_"+goarch, filepath.Base(pkg))
	fmt.Println("building", binary)
	_, err := output(ctx, []string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + goarch},
		"go", "build", "-trimpath", "-buildvcs=false", "-o", binary,
		"-ldflags=-s -w -X joiner.sh/joiner/internal/model.Version="+r.version, "./"+pkg)
	return binary, err
}

// output runs a tool and returns what it printed.
func output(ctx context.Context, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	var messages strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &messages
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, &messages)
	}
	return strings.TrimSpace(string(out)), nil
}
