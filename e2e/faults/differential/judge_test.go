package differential

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"joiner.sh/joiner/e2e/stack"
)

// These mirror the types of e2e/stack/controlplane/judge, a module that is executed and never imported.
type (
	judgeCase struct {
		Namespaces     []*corev1.Namespace             `json:"namespaces"`
		LimitRanges    []*corev1.LimitRange            `json:"limitRanges"`
		StorageClasses []*storagev1.StorageClass       `json:"storageClasses"`
		Volumes        []*corev1.PersistentVolume      `json:"volumes"`
		Claims         []*corev1.PersistentVolumeClaim `json:"claims"`
		DaemonSets     []*appsv1.DaemonSet             `json:"daemonSets"`
		Nodes          []*corev1.Node                  `json:"nodes"`
		CSINodes       []*storagev1.CSINode            `json:"csiNodes"`
		Pods           []*corev1.Pod                   `json:"pods"`
		Placements     []placement                     `json:"placements"`
		Probes         []probe                         `json:"probes"`
	}
	placement struct {
		Pod  string `json:"pod"`
		Node string `json:"node"`
	}
	probe struct {
		Pods     []string            `json:"pods"`
		Node     *corev1.Node        `json:"node"`
		CSINode  *storagev1.CSINode  `json:"csiNode"`
		Variants []map[string]string `json:"variants"`
	}
	verdict struct {
		Error    string `json:"error"`
		Rejected []struct {
			placement
			Plugin string `json:"plugin"`
			Reason string `json:"reason"`
		} `json:"rejected"`
		Reordered bool `json:"reordered"`
		Fits      []struct {
			placement
			Variant map[string]string `json:"variant"`
		} `json:"fits"`
		Misfits map[string]int `json:"misfits"`
	}
)

// judge is a running `controlplane judge`.
type judge struct {
	cases    *json.Encoder
	verdicts *json.Decoder
}

func startJudge(t *testing.T) *judge {
	t.Helper()
	root, err := stack.Root()
	must(t, err)
	must(t, stack.ReadSources())
	must(t, stack.Build(t.Context(), t.Output(), stack.KubeScheduler))
	cmd := exec.CommandContext(t.Context(), filepath.Join(root, "bin", "e2e", "controlplane"), "judge")
	cmd.Stderr = os.Stderr
	cmd.Env = append(os.Environ(), "GOGC=400") // its heap is small, and nearly all garbage
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	j := &judge{json.NewEncoder(in), json.NewDecoder(out)}
	j.verdicts.DisallowUnknownFields()
	return j
}

func (j *judge) ask(c *judgeCase) (verdict, error) {
	var v verdict
	if err := j.cases.Encode(c); err != nil {
		return v, fmt.Errorf("writing to the judge: %w", err)
	}
	if err := j.verdicts.Decode(&v); err != nil {
		return v, fmt.Errorf("reading from the judge: %w", err)
	}
	if v.Error != "" {
		return v, fmt.Errorf("the judge cannot read the case: %s", v.Error)
	}
	return v, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
