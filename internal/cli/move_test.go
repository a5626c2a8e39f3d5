package cli_test

import (
	"strings"
	"testing"

	"joiner.sh/joiner/internal/history/replay/replaytest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const fallback = pb.RetirementReason_RETIREMENT_REASON_PREFERENCE

func TestStatusShowsStaysAndMoves(t *testing.T) {
	l := replaytest.New(t).FallBack().Stay("budget", "none\x1b[2J is left", fallback)
	expect(t, 0, []string{"status", "--from", l.File()}, "STAYING BY RULE", `budget           1      1            node-1: none\x1b[2J is left`)
	expect(t, 0, []string{"status", "--from", l.File(), "-o", "json"}, `"stayRule": "budget"`, `"moves": []`)
	out := expect(t, 0, []string{"status", "--from", l.PlanMove().File()}, "move-1  preference  1 node   1 node  1 pod   -$0.115   1 replacement")
	if strings.Contains(out, "STAYING") {
		t.Errorf("a node in a move still stays:\n%s", out)
	}
}

func TestFiltersFindMoves(t *testing.T) {
	file := replaytest.New(t).FallBack().Stay("budget", "", fallback).PlanMove().Replace().StartMove().Evict().File()
	for flags, want := range map[string]string{
		"--node node-1":     "node.stayed move.planned node.retired move.ended",
		"--node i-2":        "move.planned move.ended",
		"--pod shop/web":    "move.planned node.retired move.ended",
		"--launch launch-1": "move.planned node.retired move.ended",
		"--pod shop/huge":   "",
		"--node other":      "",
	} {
		var types []string
		args := append([]string{"events", "--type", "move,node.stayed,node.retired", "--from", file}, strings.Fields(flags)...)
		for line := range strings.Lines(expect(t, 0, args)) {
			types = append(types, strings.Fields(line)[3])
		}
		if got := strings.Join(types, " "); got != want {
			t.Errorf("%s: got %q, want %q", flags, got, want)
		}
	}
}

func TestReplayOfAMove(t *testing.T) {
	isolate(t)
	file := replaytest.New(t).FallBack().DecideMove().File()
	expect(t, 0, []string{"replay", file}, "3 rounds decided again")
	writeFile(t, "pool.yaml", `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}}
  disruption: {budgets: [{nodes: "0"}]}
`)
	expect(t, 0, []string{"replay", file, "--with", "pool.yaml"}, "moves 1 pod off i-1 (preference), at -$0.1", "after:  buys and retires nothing")
}
