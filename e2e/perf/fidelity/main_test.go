package main

import (
	"strings"
	"testing"
)

func TestJudge(t *testing.T) {
	for _, test := range []struct {
		onStack, simulated outcome
		want               string
	}{
		{outcome{cost: 100, evictions: 100}, outcome{cost: 102.9, evictions: 81}, ""},
		{outcome{cost: 100, evictions: 100}, outcome{cost: 96.9, evictions: 100}, "bill is -3.1%"},
		{outcome{cost: 100, evictions: 100}, outcome{cost: 100, evictions: 121}, "evictions are +21.0%"},
		{outcome{cost: 100, evictions: 5}, outcome{cost: 100, evictions: 5}, "too few"},
		{outcome{evictions: 100}, outcome{evictions: 100}, "bill is"},
	} {
		err := judge(test.onStack, test.simulated)
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%v against %v: got %v, want %q", test.simulated, test.onStack, err, test.want)
		}
	}
}

func TestTheTimelineEvictsEnoughToCompare(t *testing.T) {
	o, err := simulateScript(t.Context(), script{fullLength}, 1)
	if err != nil || o.evictions < leastEvictions {
		t.Errorf("got %+v, %v", o, err)
	}
}
