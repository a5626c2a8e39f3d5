// Package judge asks kube-scheduler's own filter plugins whether pods may go where a plan puts them.
// It reads a stream of cases as JSON and writes one verdict for each, with no API server.
package judge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Case is a cluster, as its users wrote it, and a plan for its pending pods.
// Every node is given its DaemonSets' pods, so Pods holds none of those.
type Case struct {
	Namespaces     []*corev1.Namespace             `json:"namespaces"`
	LimitRanges    []*corev1.LimitRange            `json:"limitRanges"`
	StorageClasses []*storagev1.StorageClass       `json:"storageClasses"`
	Volumes        []*corev1.PersistentVolume      `json:"volumes"`
	Claims         []*corev1.PersistentVolumeClaim `json:"claims"`
	DaemonSets     []*appsv1.DaemonSet             `json:"daemonSets"`
	Nodes          []*corev1.Node                  `json:"nodes"`
	CSINodes       []*storagev1.CSINode            `json:"csiNodes"`
	Pods           []*corev1.Pod                   `json:"pods"`

	// Placements are in the order to try first.
	Placements []Placement `json:"placements"`
	// Probes are tried once every placement has been accepted.
	Probes []Probe `json:"probes"`
}

// Placement puts a pod, named NAMESPACE/NAME, on a node.
type Placement struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
}

// Probe asks whether any of some pods would fit one more node, beside the finished plan.
type Probe struct {
	Pods    []string           `json:"pods"`
	Node    *corev1.Node       `json:"node"`
	CSINode *storagev1.CSINode `json:"csiNode"`
	// Variants are sets of labels. The node is tried with each added to its own.
	Variants []map[string]string `json:"variants"`
}

// Verdict answers one case.
type Verdict struct {
	// Error says that the case could not be judged, as when the API server would refuse one of its pods.
	Error string `json:"error,omitempty"`
	// Rejected is empty if some order was found in which every placement is accepted.
	// Otherwise it holds those that were left over from the order given.
	Rejected []Rejection `json:"rejected,omitempty"`
	// Reordered says that the order given did not work as it stood.
	Reordered bool `json:"reordered,omitempty"`
	// Fits holds the first fit of each probed pod that has one.
	Fits []Fit `json:"fits,omitempty"`
	// Misfits counts the probes that failed, by the plugin that said no.
	Misfits map[string]int `json:"misfits,omitempty"`
}

// Rejection is a plugin's objection to a placement.
type Rejection struct {
	Placement
	Plugin string `json:"plugin"`
	Reason string `json:"reason"`
}

// Fit is a probe that succeeded.
type Fit struct {
	Placement
	Variant map[string]string `json:"variant"`
}

// Main runs the command and returns its exit status.
func Main() int {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "Usage: controlplane judge < CASES > VERDICTS\n\nBoth are streams of JSON objects. It takes no arguments.")
		return 2
	}
	if err := Serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "judge:", err)
		return 1
	}
	return 0
}

// Serve answers each case as soon as it has been read, until the input ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := newScheduler(ctx)
	if err != nil {
		return fmt.Errorf("starting kube-scheduler's plugins: %w", err)
	}
	cases, verdicts := json.NewDecoder(in), json.NewEncoder(out)
	cases.DisallowUnknownFields()
	for n := 1; ; n++ {
		var c Case
		if err := cases.Decode(&c); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading case %d: %w", n, err)
		}
		verdict, err := s.judge(ctx, &c)
		if err != nil {
			verdict = Verdict{Error: err.Error()}
		}
		if err := verdicts.Encode(verdict); err != nil {
			return fmt.Errorf("writing verdict %d: %w", n, err)
		}
	}
}
