package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"joiner.sh/joiner/internal/bus"
)

// installed returns the settings of the log that the Helm chart describes in the ConfigMap "joiner",
// with the read-only credential unless the flags give another.
func (o *natsOptions) installed(ctx context.Context) (bus.Config, error) {
	config := o.config
	access, err := o.kube.config()
	if err != nil {
		return config, err
	}
	access.Timeout = 10 * config.Timeout // A credential plugin may run first.
	client, err := corev1.NewForConfig(access)
	if err != nil {
		return config, err
	}
	found, err := client.ConfigMaps(o.namespace).Get(ctx, "joiner", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return config, fmt.Errorf("the Helm chart is not installed in namespace %s: set --joiner-namespace, or --nats-url", o.namespace)
	}
	if err != nil {
		return config, fmt.Errorf("find the log: %w", withRoleHint(err))
	}
	if cluster := found.Data["cluster"]; config.Cluster != "" && config.Cluster != cluster {
		return config, fmt.Errorf("this context is of cluster %s, not %s: leave out --cluster", cluster, config.Cluster)
	}
	config.Cluster, config.URL = found.Data["cluster"], found.Data["natsURL"]
	if config.URL == "" {
		return config, fmt.Errorf("ConfigMap joiner in namespace %s is not the Helm chart's: set --joiner-namespace, or --nats-url", o.namespace)
	}

	fetched := &bus.Fetched{CA: []byte(found.Data["ca.crt"])}
	if c := config.Credentials; c.PasswordFile == "" && c.CredsFile == "" && c.NKeyFile == "" {
		secret, err := client.Secrets(o.namespace).Get(ctx, found.Data["readerSecret"], metav1.GetOptions{})
		if err != nil {
			return config, fmt.Errorf("fetch the read-only credential: %w", withRoleHint(err))
		}
		fetched.Password, fetched.Creds, fetched.NKey = secret.Data["password"], secret.Data["creds"], secret.Data["nkey"]
	}
	config.Credentials.Fetched = fetched
	// An existing NATS has no pods of the chart's, and is dialled at its URL.
	if pods := strings.Fields(found.Data["natsPods"]); len(pods) > 0 {
		config.Dialer = &tunnel{access: access, client: client.RESTClient(), namespace: o.namespace, pods: pods}
	}
	return config, nil
}

func withRoleHint(err error) error {
	if apierrors.IsForbidden(err) {
		return errors.Join(err, errors.New("ask to be bound to the Role joiner-reader, which the chart's value 'readers' does"))
	}
	return err
}
