package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"

	"joiner.sh/joiner/e2e/stack"
)

// A container is one of the run's own, as Docker last described it.
type container struct {
	ID    string
	State struct {
		Running  bool
		ExitCode int
	}
	Config          struct{ Labels map[string]string }
	NetworkSettings struct {
		Ports    map[string][]struct{ HostIP, HostPort string }
		Networks map[string]struct{ IPAddress string }
	}
}

func (c container) part() stack.Part {
	return stack.Part(c.Config.Labels["com.docker.compose.service"])
}

func (c container) String() string {
	return string(c.part()) + "-" + c.Config.Labels["com.docker.compose.container-number"]
}

// published returns where the host reaches a port. That changes at each start.
func (c container) published(port int) string {
	for _, binding := range c.NetworkSettings.Ports[strconv.Itoa(port)+"/tcp"] {
		return net.JoinHostPort(binding.HostIP, binding.HostPort)
	}
	return ""
}

// ip returns the address of a container that is on one network.
func (c container) ip() string {
	for _, network := range c.NetworkSettings.Networks {
		return network.IPAddress
	}
	return ""
}

// inspect returns the containers of a compose project, running or not.
func inspect(ctx context.Context, project string) ([]container, error) {
	ids, err := command(ctx, "docker", "ps", "--all", "--quiet", "--filter", "label=com.docker.compose.project="+project)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	described, err := command(ctx, "docker", append([]string{"inspect"}, strings.Fields(string(ids))...)...)
	if err != nil {
		return nil, err
	}
	var containers []container
	return containers, json.Unmarshal(described, &containers)
}

// logOf returns what a container has printed. The options are those of docker logs.
func logOf(ctx context.Context, c container, options ...string) ([]byte, error) {
	return exec.CommandContext(ctx, "docker", append([]string{"logs", c.ID}, options...)...).CombinedOutput()
}

func command(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	var messages bytes.Buffer
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &messages)
	}
	return out, nil
}
