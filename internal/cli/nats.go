package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/service"
)

// natsOptions say how to reach a live log. Every connection that the CLI makes is set up here.
type natsOptions struct {
	config    bus.Config
	kube      kubeAccess
	namespace string
}

func (o *natsOptions) addFlags(flags *pflag.FlagSet) {
	o.config = bus.DefaultConfig()
	o.config.Name = "joiner"
	flags.StringVar(&o.config.URL, "nats-url", "", "the `URL` of NATS (default: JOINER_NATS_URL, or the local stack's)")
	flags.StringVar(&o.config.Cluster, "cluster", "", "the cluster's `name` (default: JOINER_CLUSTER, or the only one in NATS)")
	flags.StringVar(&o.kube.context, "context", "", "reach the log in the cluster of this kubeconfig context, by `name`")
	flags.StringVar(&o.kube.kubeconfig, "kubeconfig", "", "reach the log in the cluster of this kubeconfig `file`")
	flags.StringVar(&o.namespace, "joiner-namespace", "joiner", "the `namespace` of the Helm release, for --context and --kubeconfig")
	flags.DurationVar(&o.config.Timeout, "nats-timeout", o.config.Timeout, "how long to wait for one answer from NATS")
	o.config.Credentials.Flags(flags)
}

var quiet = slog.New(slog.DiscardHandler)

// find returns the settings of the log that the flags, the environment or the local stack point to, in that order.
func (o *natsOptions) find(ctx context.Context) (bus.Config, error) {
	given := o.config
	given.URL = cmp.Or(given.URL, os.Getenv(service.Variable("nats-url")))
	given.Cluster = cmp.Or(given.Cluster, os.Getenv(service.Variable("cluster")))
	if given.Timeout <= 0 {
		return given, errTimeout
	}
	// Ask Kubernetes only if --kubeconfig or --context was given. The current context is often not the cluster that the user means.
	if o.config.URL == "" && o.kube != (kubeAccess{}) {
		return o.installed(ctx)
	}
	var err error
	if given.URL != "" {
		given.Credentials = cmp.Or(given.Credentials, environmentCredentials())
		given.Cluster, err = o.cluster(ctx, given)
		return given, err
	}
	for _, stack := range localStacks() {
		config := given
		config.URL, config.Cluster = stack.NATSURL, cmp.Or(given.Cluster, stack.Cluster)
		config.Credentials = cmp.Or(given.Credentials, bus.Credentials{PasswordFile: stack.PasswordFile})
		// A stack that was killed leaves its file behind.
		if config.Cluster, err = o.cluster(ctx, config); !errors.Is(err, bus.ErrUnreachable) {
			return config, err
		}
	}
	return given, errors.New("no log to read: give --context NAME, --nats-url URL or --from FILE, or start the local stack with make dev")
}

var errTimeout = errors.New("--nats-timeout must be above zero")

// environmentCredentials reads the variables that the services read, such as JOINER_NATS_PASSWORD_FILE.
func environmentCredentials() bus.Credentials {
	var credentials bus.Credentials
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	credentials.Flags(flags)
	flags.VisitAll(func(f *pflag.Flag) { _ = f.Value.Set(os.Getenv(service.Variable(f.Name))) }) // any string is valid
	return credentials
}

// cluster returns the name of a cluster whose log is there.
func (o *natsOptions) cluster(ctx context.Context, config bus.Config) (string, error) {
	if config.Cluster != "" {
		b, err := o.connect(config)
		if err == nil {
			b.Close()
		}
		return config.Cluster, err
	}
	if config.Credentials.PasswordFile != "" {
		return "", errors.New("a password is for one cluster's log: name it with --cluster")
	}
	clusters, err := bus.Clusters(ctx, config, quiet)
	switch {
	case err != nil:
		return "", err
	case len(clusters) == 0:
		return "", errors.New("NATS holds no log of Joiner's: check --nats-url, or start a service that publishes")
	case len(clusters) > 1:
		return "", fmt.Errorf("NATS holds the logs of %s: choose one with --cluster", strings.Join(clusters, ", "))
	}
	return clusters[0], nil
}

// connect does not wait for NATS to come, as a service would.
func (*natsOptions) connect(config bus.Config) (*bus.Bus, error) {
	if config.Timeout <= 0 {
		return nil, errTimeout
	}
	b, err := bus.Connect(config, quiet)
	if err != nil {
		return nil, err
	}
	if err := b.Unreachable(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// localStack is what the CLI reads of a stack.json.
type localStack struct {
	Cluster      string `json:"cluster"`
	NATSURL      string `json:"natsURL"`
	PasswordFile string `json:"natsPasswordFile"`
}

// localStacks returns those of make dev and of make up, in the checkout that holds the working directory or this program.
func localStacks() []localStack {
	var bins []string
	var stacks []localStack
	for dir, err := os.Getwd(); err == nil; dir = filepath.Dir(dir) {
		if bins = append(bins, filepath.Join(dir, "bin")); dir == filepath.Dir(dir) {
			break
		}
	}
	if program, err := os.Executable(); err == nil {
		bins = append(bins, filepath.Dir(program))
	}
	for _, bin := range bins {
		for _, use := range []string{"dev", "compose"} {
			var stack localStack
			data, err := os.ReadFile(filepath.Join(bin, use, "stack.json"))
			if err != nil || json.Unmarshal(data, &stack) != nil || !loopback(stack.NATSURL) {
				continue
			}
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

// loopback reports whether an address is on this machine. A stray stack.json in a parent directory must not send the CLI to another host.
func loopback(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && !strings.Contains(address, ",") && net.ParseIP(parsed.Hostname()).IsLoopback()
}
