package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"joiner.sh/joiner/internal/model"
)

type pauseOptions struct {
	kube    kubeAccess
	timeout time.Duration
	output  format
}

func newPause() *cobra.Command {
	var o pauseOptions
	return o.addFlags(&cobra.Command{
		Use:   "pause [REASON]",
		Short: "Stop all launches and retirements",
		Long: `Stop all launches and retirements until 'joiner resume'. Pending pods are told the reason.
Nodes that are already booting still join. Interrupted nodes are neither drained nor replaced.

The switch is an annotation, so it needs neither NATS nor any of Joiner's services.`,
		Example: `  joiner pause "upgrading the control plane"

  # The same, without joiner
  kubectl annotate --overwrite namespace kube-system joiner.sh/paused="upgrading the control plane"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd, new(cmp.Or(strings.TrimSpace(strings.Join(args, " ")), "no reason given")))
		},
	})
}

func newResume() *cobra.Command {
	var o pauseOptions
	return o.addFlags(&cobra.Command{
		Use:   "resume",
		Short: "Allow launches and retirements again",
		Example: `  joiner resume

  # The same, without joiner
  kubectl annotate namespace kube-system joiner.sh/paused-`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd, nil) },
	})
}

func (o *pauseOptions) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.ValidArgsFunction, o.output = cobra.NoFileCompletions, formatTable
	o.kube.addFlags(cmd)
	cmd.Flags().DurationVar(&o.timeout, "timeout", 30*time.Second, "how long to wait for Kubernetes")
	o.output.addFlag(cmd)
	return cmd
}

// run sets the switch, or with no reason clears it.
func (o *pauseOptions) run(cmd *cobra.Command, reason *string) error {
	config, err := o.kube.config()
	if err != nil {
		return err
	}
	config.Timeout = o.timeout
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	var change struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	change.Metadata.Annotations = map[string]*string{model.AnnotationPaused: reason}
	patch, err := json.Marshal(change)
	if err == nil {
		_, err = client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).
			Patch(cmd.Context(), model.PauseNamespace, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "joiner"})
	}
	if err != nil {
		return &exitError{exitFailed, fmt.Errorf("annotate namespace %s: %w", model.PauseNamespace, err)}
	}
	result := struct {
		Server string  `json:"server"`
		Paused bool    `json:"paused"`
		Reason *string `json:"reason,omitempty"`
	}{config.Host, reason != nil, reason}
	return write(cmd, o.output, result, func(w io.Writer) {
		if result.Paused {
			_, _ = fmt.Fprintf(w, "Paused Joiner on %s: %s\nNothing is launched or retired until 'joiner resume'.\n", model.Printable(result.Server), model.Printable(*reason))
		} else {
			_, _ = fmt.Fprintf(w, "Resumed Joiner on %s.\n", model.Printable(result.Server))
		}
	})
}
