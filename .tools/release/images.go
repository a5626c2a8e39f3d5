package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const nonRoot = 65532

func (r release) imageName(service string) string {
	return path.Join(r.registry, "joiner-"+service) + ":" + r.version
}

func caRoots(ctx context.Context) (string, error) {
	roots, err := output(ctx, []string{"CGO_ENABLED=0"}, "go", "run", "-C", ".tools/caroots", "-trimpath", ".")
	return roots + "\n", err
}

// images builds each service's image from deploy/Dockerfile, for the Docker engine's architecture.
func (r release) images(ctx context.Context) error {
	arch, err := output(ctx, nil, "docker", "version", "--format", "{{.Server.Arch}}")
	if err != nil {
		return fmt.Errorf("no Docker engine answers; start one, or use `make push`, which needs none: %w", err)
	}
	roots, err := caRoots(ctx)
	if err != nil {
		return err
	}
	for _, service := range r.services {
		binary, err := r.compile(ctx, "services/"+service, "linux/"+arch)
		if err != nil {
			return err
		}
		var buildContext bytes.Buffer
		err = writeTar(&buildContext, "", []member{
			{name: "Dockerfile", file: "deploy/Dockerfile"},
			{name: "ca-certificates.crt", text: roots},
			{name: "data"},
			{name: "entrypoint", file: binary, program: true},
		})
		if err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, "docker", "build", "--force-rm", "--tag", r.imageName(service), "-")
		cmd.Stdin = &buildContext
		if messages, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("docker build: %w\n%s", err, messages)
		}
		fmt.Println("built", r.imageName(service))
	}
	return nil
}

// push publishes each service as one image for all the architectures. It needs no Docker engine.
func (r release) push(ctx context.Context, archs []string) error {
	if len(archs) == 0 || slices.ContainsFunc(archs, func(arch string) bool { return arch != "amd64" && arch != "arm64" }) {
		return fmt.Errorf("ARCHS is %q, and must be amd64, arm64 or both", strings.Join(archs, " "))
	}
	// Compiling takes minutes, so a missing login is found first.
	tags := map[string]name.Tag{}
	for _, service := range r.services {
		// Strictness keeps a name without a host from meaning Docker Hub.
		tag, err := name.NewTag(r.imageName(service), name.StrictValidation)
		if err != nil || strings.Contains(r.registry, "://") {
			return errors.Join(fmt.Errorf("REGISTRY is %q, and must be a host with an optional path, as in registry.example.com/team", r.registry), err)
		}
		if err := remote.CheckPushPermission(tag, authn.DefaultKeychain, remote.DefaultTransport); err != nil {
			return fmt.Errorf("cannot push to %s; log in with `docker login`, and on ECR create that repository: %w", tag.Repository, err)
		}
		tags[service] = tag
	}
	roots, err := caRoots(ctx)
	if err != nil {
		return err
	}
	for _, service := range r.services {
		binaries := map[string]string{}
		for _, arch := range archs {
			if binaries[arch], err = r.compile(ctx, "services/"+service, "linux/"+arch); err != nil {
				return err
			}
		}
		digest, err := publish(ctx, tags[service], roots, binaries)
		if err != nil {
			return fmt.Errorf("push %s: %w", tags[service], err)
		}
		fmt.Printf("pushed %s@%s for %s\n", tags[service], digest, strings.Join(archs, " and "))
	}
	return nil
}

// publish pushes an index with an image for each architecture's binary.
func publish(ctx context.Context, tag name.Tag, roots string, binaries map[string]string) (v1.Hash, error) {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range slices.Sorted(maps.Keys(binaries)) {
		image, err := assemble(arch, roots, binaries[arch])
		if err != nil {
			return v1.Hash{}, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return v1.Hash{}, err
	}
	return index.Digest()
}

// assemble is the twin of deploy/Dockerfile, and a test holds the two together.
func assemble(arch, roots, binary string) (v1.Image, error) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/entrypoint"}, User: fmt.Sprintf("%d:%[1]d", nonRoot)},
	})
	if err != nil {
		return nil, err
	}
	for _, members := range [][]member{
		{{name: "etc"}, {name: "etc/ssl"}, {name: "etc/ssl/certs"}, {name: "etc/ssl/certs/ca-certificates.crt", text: roots}, {name: "data", owner: nonRoot}},
		{{name: "entrypoint", file: binary, program: true}},
	} {
		var packed bytes.Buffer
		if err := writeTar(&packed, "", members); err != nil {
			return nil, err
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
		layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}
