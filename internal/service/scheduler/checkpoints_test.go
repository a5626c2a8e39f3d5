package scheduler

import (
	"testing"
	"time"

	"joiner.sh/joiner/internal/bus"
)

func TestCheckpointsStayAheadOfRetention(t *testing.T) {
	last := bus.Checkpoint{Sequence: 1000, SavedAt: time.Unix(1_800_000_000, 0)}
	for _, c := range []struct {
		name  string
		log   bus.Info
		after time.Duration
		due   bool
	}{
		{"a log that has lost nothing", bus.Info{First: 1, Last: 9000}, time.Minute, false},
		{"much time", bus.Info{First: 1, Last: 1001}, 10 * time.Minute, true},
		{"many messages", bus.Info{First: 1, Last: 51_000}, time.Minute, true},
		{"in the newer half of a full log", bus.Info{First: 400, Last: 1400}, time.Minute, false},
		{"in its older half", bus.Info{First: 600, Last: 1600}, time.Minute, true},
		{"overtaken", bus.Info{First: 2000, Last: 3000}, time.Minute, true},
	} {
		if due := DefaultSettings().checkpointDue(last, c.log, last.SavedAt.Add(c.after)); due != c.due {
			t.Errorf("%s: due is %t", c.name, due)
		}
	}
}
