package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"joiner.sh/joiner/e2e/faults/chaos/relay"
	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

// The ports inside the containers. The relay listens at the first three too.
const (
	natsPort      = 4222
	apiServerPort = 6443
	ec2Port       = 4566
	httpPort      = 8080
)

const (
	relayPart    stack.Part = "relay"
	startTimeout            = 4 * time.Minute
)

var (
	natsServers = []stack.Part{"nats-0", "nats-1", "nats-2"}
	// publishers are the services that have one active replica.
	publishers = []stack.Part{stack.Watcher, stack.Scheduler, stack.Launcher, stack.Steward}
)

// A rig is the run's containers, and the means to harm them.
type rig struct {
	*stack.Client
	nats *operator

	root, dir  string
	compose    *stack.Compose
	progress   io.Writer // for compose's chatter
	containers []container
}

func newRig(ctx context.Context, root, dir string, progress io.Writer) (*rig, error) {
	compose, err := stack.NewThrowawayCompose(ctx, dir)
	if err != nil {
		return nil, err
	}
	compose.Overlay(filepath.Join("e2e", "faults", "chaos", "compose.yaml"), "ROUTE_PASSWORD="+rand.Text(), "COMPOSE_HTTP_TIMEOUT=300")
	return &rig{root: root, dir: dir, compose: compose, progress: progress}, nil
}

// start runs the containers, and waits until every replica is ready.
func (r *rig) start(ctx context.Context) error {
	password := rand.Text()
	if err := r.configureNATS(ctx, password); err != nil {
		return err
	}
	if err := r.compose.Run(ctx, r.progress, "up", "--detach"); err != nil {
		return err
	}
	if err := r.refresh(ctx); err != nil {
		return err
	}
	if err := stack.Await(ctx, startTimeout, "the relay", r.mend); err != nil {
		return err
	}
	witness := r.replicas(stack.APIServer)[1]
	addresses := stack.Addresses{
		Cluster: stack.Cluster, Kubeconfig: filepath.Join(r.dir, "kubeconfig"),
		APIServer: "https://" + witness.published(apiServerPort), EC2URL: "http://" + r.replicas(stack.EC2Sim)[0].published(ec2Port),
	}
	err := r.compose.CopyKubeconfig(ctx, witness.ID, addresses)
	if err != nil {
		return err
	}
	if r.Client, err = stack.Connect(addresses); err != nil {
		return err
	}
	if err := stack.Await(ctx, startTimeout, "the services", r.ready); err != nil {
		return err
	}
	r.nats, err = connectOperator(r.replicas(relayPart)[0].published(natsPort), password)
	return err
}

// remove saves the containers' logs, and removes all that the run made in Docker.
func (r *rig) remove(ctx context.Context) error {
	if r.nats != nil {
		r.nats.conn.Close()
	}
	err := r.refresh(ctx)
	err = errors.Join(err, r.saveLogs(ctx, r.containers...))
	// Compose would wait for each to stop, and some versions cannot stop one that is paused.
	if len(r.containers) > 0 {
		err = errors.Join(err, r.docker(ctx, "rm --force --volumes", r.containers...))
	}
	return errors.Join(err, r.compose.Down(ctx, r.progress))
}

func (r *rig) saveLogs(ctx context.Context, containers ...container) error {
	var failures []error
	for _, c := range containers {
		log, err := logOf(ctx, c)
		failures = append(failures, err, os.WriteFile(filepath.Join(r.dir, fmt.Sprintf("%s-%.6s.log", c, c.ID)), log, 0o600))
	}
	return errors.Join(failures...)
}

func (r *rig) refresh(ctx context.Context) error {
	containers, err := inspect(ctx, r.compose.Project())
	if err == nil {
		r.containers = slices.SortedFunc(slices.Values(containers), func(a, b container) int { return strings.Compare(a.String(), b.String()) })
	}
	return err
}

func (r *rig) replicas(parts ...stack.Part) []container {
	return slices.DeleteFunc(slices.Clone(r.containers), func(c container) bool { return !slices.Contains(parts, c.part()) })
}

// docker applies a command, such as kill or pause, to containers.
func (r *rig) docker(ctx context.Context, verb string, containers ...container) error {
	args := strings.Fields(verb)
	for _, c := range containers {
		args = append(args, c.ID)
	}
	_, err := command(ctx, "docker", args...)
	return err
}

// revive starts containers that were killed.
func (r *rig) revive(ctx context.Context, containers ...container) error {
	if err := r.docker(ctx, "start", containers...); err != nil {
		return err
	}
	return r.refresh(ctx)
}

// replace swaps NATS servers that are down for new ones with empty disks, which it returns unstarted.
func (r *rig) replace(ctx context.Context, servers ...stack.Part) ([]container, error) {
	old := r.replicas(servers...)
	if err := errors.Join(r.saveLogs(ctx, old...), r.docker(ctx, "rm --force --volumes", old...)); err != nil {
		return nil, err
	}
	args := []string{"up", "--no-start", "--no-deps"}
	for _, server := range servers {
		args = append(args, string(server))
	}
	if err := r.compose.Run(ctx, r.progress, args...); err != nil {
		return nil, err
	}
	err := r.refresh(ctx)
	return r.replicas(servers...), err
}

// cut parts containers from a port, and mends every other link.
func (r *rig) cut(ctx context.Context, port int, containers ...container) error {
	// On its two networks the relay shares the servers' usual names, but a container's short ID is a name too.
	byID := func(part stack.Part, port int) []string {
		return []string{net.JoinHostPort(r.replicas(part)[0].ID[:12], strconv.Itoa(port))}
	}
	wiring := relay.Wiring{Servers: map[int][]string{apiServerPort: byID(stack.APIServer, apiServerPort), ec2Port: byID(stack.EC2Sim, ec2Port)}}
	for _, server := range natsServers {
		wiring.Servers[natsPort] = append(wiring.Servers[natsPort], net.JoinHostPort(string(server), strconv.Itoa(natsPort)))
	}
	for _, c := range containers {
		wiring.Cuts = append(wiring.Cuts, relay.Link{Client: c.ip(), Port: port})
	}
	body, err := json.Marshal(wiring)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://"+r.replicas(relayPart)[0].published(httpPort), bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the relay answers %s", response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

func (r *rig) mend(ctx context.Context) error { return r.cut(ctx, 0) }

func page(ctx context.Context, replica container, path string) (string, error) {
	if !replica.State.Running {
		return "", fmt.Errorf("%s has exited with %d", replica, replica.State.ExitCode)
	}
	body, err := stack.Get(ctx, "http://"+replica.published(httpPort)+path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", replica, err)
	}
	return body, nil
}

func (r *rig) ready(ctx context.Context) error {
	for _, replica := range r.replicas(stack.Services()...) {
		if _, err := page(ctx, replica, "/readyz"); err != nil {
			return err
		}
	}
	return nil
}

var leading = regexp.MustCompile(`(?m)^joiner_leader\{.*\} 1$`)

func leads(ctx context.Context, replica container) (bool, error) {
	series, err := page(ctx, replica, "/metrics")
	return leading.MatchString(series), err
}

// roles returns the active replica and the standby of each service, in the services' order.
func (r *rig) roles(ctx context.Context, services ...stack.Part) (active, standby []container, err error) {
	for _, service := range services {
		pair := r.replicas(service)
		err := scenario.Await(ctx, fmt.Sprintf("one active %s", service), func(ctx context.Context) error {
			first, firstErr := leads(ctx, pair[0])
			second, secondErr := leads(ctx, pair[1])
			if err := errors.Join(firstErr, secondErr); err != nil {
				return err
			}
			if first == second {
				return fmt.Errorf("joiner_leader is %t in both replicas", first)
			}
			if second {
				slices.Reverse(pair)
			}
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
		active, standby = append(active, pair[0]), append(standby, pair[1])
	}
	return active, standby, nil
}
