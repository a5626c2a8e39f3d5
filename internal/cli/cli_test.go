package cli_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/cli"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	cluster  = "testdata/cluster.yaml"
	examples = "../../deploy/examples"
)

func run(stdin string, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = cli.Run(args, strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func TestGolden(t *testing.T) {
	measured := regexp.MustCompile(`"solveSeconds": [-0-9.e]+`)
	for name, args := range map[string][]string{
		"table": {"plan", "-f", cluster, "--unavailable", "*:*:spot"},
		"json":  {"plan", "-f", cluster, "--unavailable", "*:*:spot", "-o", "json"},
		"empty": {"plan", "-f", examples + "/pools.yaml", "-o", "json"},
	} {
		t.Run(name, func(t *testing.T) {
			status, stdout, stderr := run("", args...)
			got := fmt.Sprintf("$ joiner %s\n%s-- stderr --\n%s-- exit status %d --\n",
				strings.Join(args, " "), measured.ReplaceAllString(stdout, `"solveSeconds": 0`), stderr, status)
			path := filepath.Join("testdata", name+".golden")
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || got != string(want) {
				t.Errorf("differs from %s (%v); if that is meant, run with -update:\n%s", path, err, got)
			}
		})
	}
}

func TestTheExample(t *testing.T) {
	for name, test := range map[string]struct {
		flags                            []string
		status, placed, relaxed, refused int
	}{
		"as it is":     {nil, 0, 22, 0, 0},
		"without spot": {[]string{"--unavailable", "*:*:spot"}, 3, 14, 12, 8},
	} {
		status, stdout, stderr := run("", append([]string{"plan", "-f", examples, "-o", "json"}, test.flags...)...)
		var plan struct {
			Nodes                            []struct{ Pods []string }
			Relaxed, Unschedulable, Warnings []json.RawMessage
		}
		if err := json.Unmarshal([]byte(stdout), &plan); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, stderr)
		}
		placed := 0
		for _, node := range plan.Nodes {
			placed += len(node.Pods)
		}
		got := [...]int{status, placed, len(plan.Relaxed), len(plan.Unschedulable), len(plan.Warnings)}
		if want := [...]int{test.status, test.placed, test.relaxed, test.refused, 0}; got != want {
			t.Errorf("%s: status, placed, relaxed, refused and warnings are %v, want %v", name, got, want)
		}
	}
}

func TestCapsReachTheScheduler(t *testing.T) {
	status, stdout, _ := run("", "plan", "-f", examples, "--max-nodes", "1")
	if status != 3 || !strings.Contains(stdout, "1 new node for") {
		t.Errorf("status %d:\n%s", status, stdout)
	}
}

func TestBadUsageAndInput(t *testing.T) {
	for want, args := range map[string][]string{
		"name the manifests with -f":  {"plan", cluster},
		"unknown command":             {"plna"},
		"unknown flag: --zone":        {"plan", "--zone", "a"},
		"must be table or json":       {"plan", "-f", cluster, "-o", "yaml"},
		"absent.yaml: no such file":   {"plan", "-f", cluster, "absent.yaml"},
		"holds no Kubernetes objects": {"plan", "-f", "-"},
		"catalog: open absent.csv":    {"plan", "-f", cluster, "--catalog", "absent.csv"},
		"the name of an AWS region":   {"plan", "-f", cluster, "--region", "us-west-2a"},
		"TYPE:ZONE:CAPACITY_TYPE":     {"plan", "-f", cluster, "--unavailable", "spot"},
		`a\x1b[2J.yaml: no such file`: {"plan", "-f", "a\x1b[2J.yaml"},
	} {
		if status, stdout, stderr := run("", args...); status != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%q: status %d, stdout %q, stderr %q; want 2, nothing and %q", args, status, stdout, stderr, want)
		}
	}
}

func TestTextCannotSteerTheTerminal(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: a, "b\e[2J": c},
  spec: {nodeSelector: {"d\e[2J\u009b\u202e": "e\r\a"}, containers: [{}]}}`
	for _, format := range []string{"table", "json"} {
		status, stdout, stderr := run(pod, "plan", "-f", cluster, "-f", "-", "-o", format)
		if status != 3 || !strings.Contains(stdout, "default/a") || strings.ContainsAny(stdout+stderr, "\x1b\u009b\u202e\r\a") {
			t.Errorf("%s: status %d: %q", format, status, stdout+stderr)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestAFailedWriteFails(t *testing.T) {
	if status := cli.Run([]string{"plan", "-f", examples}, nil, fullDisk{}, io.Discard); status != 1 {
		t.Errorf("status %d", status)
	}
}

func TestVersionAndCompletion(t *testing.T) {
	for want, args := range map[string][]string{
		"joiner devel\n":     {"--version"},
		`"version": "devel"`: {"version", "-o", "json"},
		"table\njson\n":      {"__complete", "plan", "-o", ""},
		"__start_joiner":     {"completion", "bash"},
	} {
		if status, stdout, _ := run("", args...); status != 0 || !strings.Contains(stdout, want) {
			t.Errorf("%q: status %d, stdout %.200q, want %q", args, status, stdout, want)
		}
	}
}

// Other commands have clients, so this holds the packages that plan is made of.
func TestPlanningAndReplayCannotReachKubernetesOrAWS(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../aws/catalog", "../kube/manifest", "../decide", "../history/replay").Output()
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`(?m)^(k8s.io/client-go/(rest|kubernetes)|k8s.io/kubernetes|github.com/aws/).*`).FindAllString(string(out), 3); found != nil {
		t.Errorf("planning or replay imports %q", found)
	}
}
