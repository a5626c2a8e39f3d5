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

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/model/seeded"
)

const defaultCases = 400

var cases = flag.Int("cases", defaultCases, "how many clusters to generate")

func init() {
	flag.Func("seed", "the first case's seed (default 1)", func(seed string) error { return flag.Set("rapid.seed", seed) })
}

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

// A check returns what is wrong with a round.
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

// run checks the generated cases. If one fails, it is shrunk and written out, and the test ends.
func run(t *testing.T, c check) coverage {
	t.Helper()
	var (
		seen    = coverage{}
		failed  scenario
		failure error
	)
	defer func() {
		if failure != nil { // The case that rapid runs last is the smallest.
			t.Log(failed.write(t, failure))
		}
	}()
	seeded.Check(t, *cases, func(t *rapid.T) {
		s := scenarios.Draw(t, "scenario")
		if err := c.on(s, seen); err != nil {
			failed, failure = s, err
			t.Fatal(err)
		}
	})
	var report strings.Builder
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		fmt.Fprintf(&report, "\n%9d %s", seen[name], name)
	}
	t.Logf("the cases had:%s", &report)
	return seen
}

// write saves a scenario as a manifest, and returns the command that plans it.
func (s scenario) write(t *testing.T, failure error) string {
	t.Helper()
	root, err := stack.Root()
	must(t, err)
	file := filepath.Join("bin", "differential", t.Name()+".yaml")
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
