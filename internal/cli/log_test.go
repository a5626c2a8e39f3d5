package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// isolate keeps a test from finding the developer's own NATS.
func isolate(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("JOINER_NATS_URL", "")
	t.Setenv("JOINER_CLUSTER", "")
}

// expect runs a command, checks its status and that it prints some texts, and returns its standard output.
func expect(t *testing.T, wantStatus int, args []string, wants ...string) string {
	t.Helper()
	status, stdout, stderr := run("", args...)
	for _, want := range wants {
		if !strings.Contains(stdout+stderr, want) {
			t.Errorf("joiner %q does not say %q:\n%s%s", args, want, stdout, stderr)
		}
	}
	if status != wantStatus || strings.Contains(stdout+stderr, "\x1b") {
		t.Errorf("joiner %q: status %d, want %d and no escapes:\n%s%s", args, status, wantStatus, stdout, stderr)
	}
	return stdout
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestEventFilters(t *testing.T) {
	l := replaytest.New(t).FallBack().Vacate().GiveBack()
	file, failed := l.File(), l.Find("launch.failed")[0]
	for flags, want := range map[string]string{
		"--type launch.failed,*.deleted": "launch.failed pod.deleted node.deleted",
		"--pod shop/huge":                "pod.unschedulable pod.refused",
		"--pod shop/web --type launch":   "launch.requested launch.started launch.failed launch.requested launch.started launch.succeeded",
		"--node node-1": "launch.requested launch.started launch.succeeded node.updated node.admitted pod.bound pod.updated " +
			"node.opened node.retired node.drained instance.terminated node.deleted",
		"--launch " + failed.Events[0].GetLaunchFailed().GetLaunchId():                 "launch.requested launch.started launch.failed",
		fmt.Sprintf("--since %d --until %d", failed.Sequence, failed.Sequence+1):       "launch.failed",
		fmt.Sprintf("--all --since %d --until %d", failed.Sequence, failed.Sequence+1): "launch.failed heartbeat.sent",
	} {
		var types []string
		for line := range strings.Lines(expect(t, 0, append([]string{"events", "-o", "json", "--from", file}, strings.Fields(flags)...))) {
			var event struct{ Type string }
			if err := json.Unmarshal([]byte(line), &event); err != nil {
				t.Fatal(err)
			}
			types = append(types, event.Type)
		}
		if got := strings.Join(types, " "); got != want {
			t.Errorf("%s gave\n%s, want\n%s", flags, got, want)
		}
	}
}

func TestReplayExitStatus(t *testing.T) {
	l := replaytest.New(t).FallBack()
	expect(t, 0, []string{"replay", l.File()}, "2 rounds decided again, with no divergence")
	whole := l.Bytes()
	damaged := replaytest.WriteFile(t, whole[:len(whole)-60])
	expect(t, 2, []string{"replay", damaged}, "2 rounds decided again", "breaks after message #")
	expect(t, 2, []string{"events", "--from", damaged}, "launch.failed", "breaks after message #")
	expect(t, 2, []string{"why", "pod", replaytest.Web, "--from", damaged}, "launch.failed", "breaks after message #")

	round := l.Find("round.decided")[1].Events[0].GetRoundDecided()
	round.Build = "v0.0.1"
	l.Find("launch.requested")[1].Events[0].GetLaunchRequested().Offerings[0].PriceMicros++
	expect(t, 1, []string{"replay", l.File()}, "1 round matched", "priceMicros: recorded 192001, replayed 192000", "v0.0.1", "devel")
	expect(t, 1, []string{"replay", l.File(), "-o", "json"}, `"recordedBuild": "v0.0.1"`)
}

func TestNamesStayText(t *testing.T) {
	l := replaytest.New(t)
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: &pb.Pod{
		Uid: "u", Namespace: "a", Name: "\x1b[2J\nb", Unschedulable: true,
	}}})
	for _, args := range [][]string{{"status"}, {"events"}, {"why", "pod", "a/\x1b[2J\nb"}} {
		expect(t, 0, append(args, "--from", l.File()), `a/\x1b[2J\nb`)
	}
	if got := expect(t, 0, []string{"__complete", "why", "pod", "--from", l.File(), ""}); !strings.HasPrefix(got, "shop/huge\nshop/web\n:") {
		t.Errorf("it completes to %q", got)
	}
}

func TestReplayWithOtherPools(t *testing.T) {
	isolate(t)
	file := replaytest.New(t).FallBack().File()
	writeFile(t, "pool.yaml", `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
`)
	expect(t, 0, []string{"replay", file, "--with", "pool.yaml"}, "before: 1 spot m5.xlarge", "on-demand m5.4xlarge", "2 of 2 rounds")
	expect(t, 0, []string{"replay", file, "--without", "default"}, "after:  nothing fits 2 pods")
}

func TestPlanOnALog(t *testing.T) {
	isolate(t)
	file := replaytest.New(t).FallBack().File()
	pod := "---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec: {containers: [{name: c, image: i, resources: {requests: {cpu: %s}}}]}\n"
	writeFile(t, "small.yaml", fmt.Sprintf(pod, "small", "500m"))
	writeFile(t, "large.yaml", fmt.Sprintf(pod, "large", "3"))
	expect(t, 0, []string{"plan", "-f", "small.yaml", "--from", file}, "node-1: default/small", "No new nodes", "leaves out 1 pod")
	// The cluster's mark on spot still holds.
	expect(t, 0, []string{"plan", "-f", "large.yaml", "--from", file}, "on-demand", "1 new node for 1 pod: $0.1920", "prices from the log")

	whole, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	damaged := replaytest.WriteFile(t, whole[:len(whole)-60])
	expect(t, 2, []string{"plan", "-f", "large.yaml", "--from", damaged}, "1 new node", "breaks after message #")
}

func TestALiveLog(t *testing.T) {
	isolate(t)
	l, url := replaytest.New(t).FallBack(), bustest.Start(t).URL()
	expect(t, 2, []string{"status"}, "make dev")
	expect(t, 2, []string{"status", "--nats-url", url}, "holds no log")
	expect(t, 0, []string{"replay", l.File(), "--into", url}, "as the log of cluster test")
	expect(t, 2, []string{"replay", l.File(), "--into", url}, "exists already")

	writeFile(t, "bin/dev/stack.json", fmt.Sprintf(`{"natsURL": %q}`, url))
	expect(t, 0, []string{"status"}, "Cluster test", "1 node for $0.192 an hour", "shop/huge", "InsufficientInstanceCapacity", "reaches back")
	expect(t, 0, []string{"why", "node", replaytest.Node}, "Why on-demand m5.xlarge in us-west-2a")
	expect(t, 0, []string{"events", "--follow", "--until", "20"}, "pod.unschedulable")
	expect(t, 0, []string{"record", "-o", "new.jlog"}, fmt.Sprintf("#1 to #%d", l.World.Sequence))
	expect(t, 2, []string{"record", "-o", "new.jlog"}, "--force")
	expect(t, 2, []string{"record", "-o", "new.jlog", "--force", "--since", "99999"}, "holds nothing")
	expect(t, 0, []string{"replay", "new.jlog"}, "2 rounds decided again")
	expect(t, 0, []string{"replay", "new.jlog", "--at", "16"}, "(#16): 0 nodes", "2 pending pods")

	expect(t, 0, []string{"replay", "new.jlog", "--into", url, "--cluster", "other"})
	expect(t, 2, []string{"status"}, "other, test: choose one with --cluster")
	t.Setenv("JOINER_CLUSTER", "other")
	expect(t, 0, []string{"status"}, "Cluster other")
}

func TestBadUsageOfTheLogCommands(t *testing.T) {
	isolate(t)
	writeFile(t, "a.jlog", string(replaytest.New(t).Bytes()))
	writeFile(t, "notes.txt", "hello\n")
	for command, want := range map[string]string{
		"replay notes.txt":                           "not a recording",
		"replay missing.jlog":                        "missing.jlog: no such file",
		"replay .":                                   "not a regular file",
		"replay a.jlog --at yesterday":               "must be a sequence",
		"replay a.jlog --at 2020-01-01T00:00:00Z":    "does not reach back",
		"replay a.jlog --speed 2":                    "goes with --into",
		"replay a.jlog --max-size 1":                 "1Mi",
		"events --from a.jlog --type launch.fail":    "launch.failed",
		"events --from a.jlog --since 9 --until 3":   "later than",
		"why pod shop/nobody --from a.jlog":          "not in the log",
		"why pod":                                    "name one pod",
		"why service x":                              "joiner why node",
		"record --from a.jlog":                       "-o FILE",
		"record --from a.jlog -o json":               "--format json",
		"plan -f notes.txt --from a.jlog --region x": "offline",
	} {
		expect(t, 2, strings.Fields(command), want)
	}
}
