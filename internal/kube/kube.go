// Package kube sets up the connection to Kubernetes for the services that have one.
//
// A service binds Options to its flags, builds its clients from Config, and uses Probe to learn whether the API server answers.
package kube

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"joiner.sh/joiner/internal/model"
)

// Options say which cluster to reach, and the limit on the rate of requests.
type Options struct {
	Kubeconfig string
	QPS        float32
	Burst      int
}

// Flags binds o to its flags, and sets their defaults.
func (o *Options) Flags(f *pflag.FlagSet) {
	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "the path of a kubeconfig; without one, the pod's service account is used")
	f.Float32Var(&o.QPS, "kube-qps", 500, "the most requests a second to the API server")
	f.IntVar(&o.Burst, "kube-burst", 1000, "how many requests to the API server may go at once, above --kube-qps")
}

// Config returns the client settings for a service, such as "watcher". It never reads
// ~/.kube/config or KUBECONFIG: an autoscaler must not act on a cluster that nobody named.
func (o *Options) Config(service string) (*rest.Config, error) {
	if o.QPS <= 0 || o.Burst <= 0 {
		return nil, errors.New("--kube-qps and --kube-burst must be above zero")
	}
	config, err := o.load()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = o.QPS, o.Burst
	config.UserAgent = "joiner-" + service + "/" + model.Build()
	return config, nil
}

func (o *Options) load() (*rest.Config, error) {
	if o.Kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("%w: outside a pod, set --kubeconfig", err)
		}
		return config, nil
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: o.Kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	// The deferred loader would fall back to the pod's own cluster if the file were empty.
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("--kubeconfig: %s names no cluster: set its current-context", o.Kubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	return config, nil
}

// LogTo sends client-go's own messages to log. Call it before any client runs.
func LogTo(log *slog.Logger) { klog.SetSlogLogger(log) }
