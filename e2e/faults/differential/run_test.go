package differential

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/kube/apis"
)

const defaultCases = 400

var (
	cases     = flag.Int("cases", defaultCases, "how many clusters to generate")
	firstSeed = flag.Uint64("seed", 1, "the first case's seed; each further case takes the next")
	shrunk    = flag.Int("shrink", 3, "how many failing cases of each test to shrink and write out")
)

// coverage counts what the cases have exercised.
type coverage map[string]int

// require fails unless each thing was met once in every so many cases. A short run, which repeats a case, need not meet any.
func (c coverage) require(t *testing.T, every int, names ...string) {
	t.Helper()
	for _, name := range names {
		if want := *cases / every; *cases >= defaultCases && c[name] < want {
			t.Errorf("the generator gave %d of %q, and must give at least %d", c[name], name, want)
		}
	}
}

// A check returns what is wrong with a round. The error's text up to its first colon says what kind of fault it is.
type check func(*round, coverage) error

func (c check) on(s scenario, seen coverage) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	r, err := s.decide()
	if err != nil {
		return err
	}
	return c(r, seen)
}

// run checks every case.
func run(t *testing.T, c check) coverage {
	t.Helper()
	seen, failed := coverage{}, 0
	for i := range uint64(*cases) {
		s := generate(*firstSeed + i)
		err := c.on(s, seen)
		if err == nil {
			continue
		}
		if failed++; failed > *shrunk {
			t.Errorf("seed %d: %v", s.seed, err)
			continue
		}
		s, err = shrink(s, err, c)
		t.Errorf("seed %d: %v\n%s", s.seed, err, s.write(t, err))
	}
	var report strings.Builder
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		fmt.Fprintf(&report, "\n%9d %s", seen[name], name)
	}
	t.Logf("%d cases from seed %d, of which %d failed%s", *cases, *firstSeed, failed, &report)
	return seen
}

// shrink takes away whatever a failure does not need.
func shrink(s scenario, err error, c check) (scenario, error) {
	fault, _, _ := strings.Cut(err.Error(), ":")
	progress := true
	try := func(change func(*scenario)) {
		smaller := s
		smaller.objects, smaller.unavailable = slices.Clone(s.objects), slices.Clone(s.unavailable)
		change(&smaller)
		if still := c.on(smaller, coverage{}); still != nil && strings.HasPrefix(still.Error(), fault) {
			progress = progress || len(smaller.objects) < len(s.objects)
			s, err = smaller, still
		}
	}
	for progress {
		progress = false
		try(func(s *scenario) { s.unavailable = nil })
		try(func(s *scenario) { s.maxNodes, s.maxCostMicros = 0, 0 })
		for i := len(s.objects) - 1; i >= 0; i-- {
			if removable(s, s.objects[i]) {
				try(func(s *scenario) { s.objects = slices.Delete(s.objects, i, i+1) })
			}
		}
		for i := range s.objects {
			for _, simplify := range podSimplifications {
				if pod, ok := s.objects[i].(*corev1.Pod); ok {
					pod = pod.DeepCopy()
					simplify(&pod.Spec)
					try(func(s *scenario) { s.objects[i] = pod })
				}
			}
		}
	}
	return s, err
}

// removable keeps what `joiner plan` would assume if it were missing, since the judge assumes nothing.
func removable(s scenario, o metav1.Object) bool {
	switch o.(type) {
	case *apis.EC2NodeClass:
		return named[*apis.NodePool](s, o.GetName()) == nil
	case *corev1.Namespace:
		return !slices.ContainsFunc(s.objects, func(other metav1.Object) bool { return other.GetNamespace() == o.GetName() })
	case *storagev1.StorageClass:
		return !slices.ContainsFunc(all[*corev1.Pod](s), func(pod *corev1.Pod) bool { return len(pod.Spec.Volumes) > 0 })
	case *corev1.PersistentVolume:
		return !slices.ContainsFunc(all[*corev1.PersistentVolumeClaim](s), func(c *corev1.PersistentVolumeClaim) bool { return c.Spec.VolumeName == o.GetName() })
	case *corev1.Node:
		return !slices.ContainsFunc(all[*corev1.Pod](s), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == o.GetName() })
	case *corev1.Pod, *corev1.PersistentVolumeClaim, *corev1.LimitRange, *appsv1.DaemonSet, *apis.NodePool, *storagev1.CSINode:
		return true
	}
	return false
}

var podSimplifications = []func(*corev1.PodSpec){
	func(s *corev1.PodSpec) { s.Volumes = nil },
	func(s *corev1.PodSpec) { s.NodeSelector = nil },
	func(s *corev1.PodSpec) { s.Tolerations, s.Priority = nil, nil },
	func(s *corev1.PodSpec) { s.Affinity.NodeAffinity = nil },
	func(s *corev1.PodSpec) { s.Affinity.PodAffinity = nil },
	func(s *corev1.PodSpec) { s.Affinity.PodAntiAffinity = nil },
	func(s *corev1.PodSpec) {
		s.TopologySpreadConstraints = s.TopologySpreadConstraints[:len(s.TopologySpreadConstraints)/2]
	},
	func(s *corev1.PodSpec) {
		s.TopologySpreadConstraints = s.TopologySpreadConstraints[len(s.TopologySpreadConstraints)/2:]
	},
	func(s *corev1.PodSpec) {
		s.InitContainers, s.Overhead, s.Resources, s.Containers = nil, nil, nil, s.Containers[:1]
	},
	func(s *corev1.PodSpec) {
		s.Containers, s.HostNetwork = []corev1.Container{{Name: "main", Image: "app"}}, false
	},
}

// write saves a scenario as a manifest, and returns the command that plans it.
func (s scenario) write(t *testing.T, failure error) string {
	t.Helper()
	root, err := stack.Root()
	must(t, err)
	file := filepath.Join("bin", "differential", fmt.Sprintf("%s-%d.yaml", t.Name(), s.seed))
	command := fmt.Sprintf("joiner plan -f %s --region %s --catalog e2e/faults/differential/%s", file, region, catalogFile)
	for _, glob := range s.unavailable {
		command += fmt.Sprintf(" --unavailable '%s'", glob)
	}
	if s.maxNodes > 0 || s.maxCostMicros > 0 {
		command += fmt.Sprintf(" # with cluster caps of %d nodes and %d micro-dollars an hour (0: none)", s.maxNodes, s.maxCostMicros)
	}
	text := fmt.Appendf(nil, "# %s\n# %s\n", strings.ReplaceAll(failure.Error(), "\n", "\n# "), command)
	for _, o := range s.objects {
		document, err := yaml.Marshal(o)
		must(t, err)
		text = append(append(text, "---\n"...), document...)
	}
	must(t, os.MkdirAll(filepath.Join(root, filepath.Dir(file)), 0o755))
	must(t, os.WriteFile(filepath.Join(root, file), text, 0o600))
	return command
}
