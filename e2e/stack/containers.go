package stack

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Replace builds one part's image again and swaps its container for a new one. The others run on.
func (c *Compose) Replace(ctx context.Context, progress io.Writer, part Part) error {
	if !slices.Contains(Parts(), part) {
		return fmt.Errorf("SERVICE is %q, and must be one of %s", part, Parts())
	}
	containers, err := c.Containers(ctx)
	if err != nil {
		return err
	}
	// The part itself may be down, as after a change that made it crash.
	if !containers[NATS].Running && !containers[APIServer].Running {
		return fmt.Errorf("the stack is not up: run `make up` before replacing the %s", part)
	}
	if err := buildImages(ctx, progress, c.root, c.tag, part.program()); err != nil {
		return err
	}
	if err := c.Run(ctx, progress, "up", "--detach", "--no-deps", "--force-recreate", string(part)); err != nil {
		return err
	}
	return c.AwaitHealthy(ctx, part)
}

// Stop ends the containers and keeps their data, for Start or Up to go on from.
func (c *Compose) Stop(ctx context.Context, progress io.Writer) error {
	return c.Run(ctx, progress, "stop", "--timeout", "5")
}

// A Container is the one that runs a part.
type Container struct {
	ID      string
	Running bool
	Health  string // Docker's word, or "none" without a health check
}

// Containers returns the project's containers, running or not.
func (c *Compose) Containers(ctx context.Context) (map[Part]Container, error) {
	list, err := output(ctx, c.root, nil, "docker", "ps", "--all", "--filter", "label=com.docker.compose.project="+c.project,
		"--format", `{{.Label "com.docker.compose.service"}} {{.ID}} {{.Status}}`)
	if err != nil {
		return nil, err
	}
	containers := map[Part]Container{}
	for line := range strings.Lines(list) {
		// As in: nats 0123456789ab Up 2 minutes (healthy)
		fields := strings.Fields(line)
		container := Container{ID: fields[1], Running: fields[2] == "Up", Health: "none"}
		if _, health, found := strings.Cut(strings.TrimSpace(line), "("); found && container.Running {
			container.Health = strings.TrimSuffix(health, ")")
		}
		containers[Part(fields[0])] = container
	}
	return containers, nil
}

// AwaitHealthy waits until the parts run, and pass their health checks if they have any.
func (c *Compose) AwaitHealthy(ctx context.Context, parts ...Part) error {
	var late Part
	err := awaitEvery(ctx, 5*pollInterval, startTimeout, "the containers", func(ctx context.Context) error {
		containers, err := c.Containers(ctx)
		if err != nil {
			return err
		}
		for _, late = range parts {
			switch container := containers[late]; {
			case !container.Running:
				return fmt.Errorf("%s is not running", late)
			case container.Health != "healthy" && container.Health != "none":
				return fmt.Errorf("%s is not healthy yet (%s)", late, container.Health)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, c.LogTail(ctx, late))
	}
	return nil
}
