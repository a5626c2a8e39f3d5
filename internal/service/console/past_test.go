package console

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/service/console/consoletest"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// fold calls each, if there is one, after every message.
func fold(s *consoletest.Script, keep time.Duration, each func(*world.World, *past)) *past {
	w := world.New()
	p := newPast(w, keep)
	for _, entry := range s.Entries {
		if p.observe(w, entry, w.Apply(entry)); each != nil {
			each(w, p)
		}
	}
	return p
}

// churn starts and ends nodes at random, while prices drift.
func churn(rounds int) *consoletest.Script {
	random := rand.New(rand.NewPCG(1, 2))
	s := consoletest.New(start, "general")
	var running []string
	for i := range rounds {
		s.Wait(time.Duration(random.IntN(60_000)) * time.Millisecond)
		switch n := random.IntN(20); {
		case n == 0:
			s.Add(pb.Launcher, consoletest.Prices(consoletest.OnDemandPrice, 50_000+random.Int64N(50_000)))
		case n < 10 && len(running) > 0:
			s.Terminate(running[0], "")
			running = running[1:]
		default:
			running = append(running, s.Node(fmt.Sprint("node-", i), pb.CapacityType(1+n%2), nil))
		}
	}
	for _, id := range running {
		s.Terminate(id, "")
	}
	return s
}

func TestCostHistoryIsBoundedAndKeepsTheMoneySpent(t *testing.T) {
	var spent, rate float64
	last := start
	p := fold(churn(5000), 1000*time.Hour, func(w *world.World, p *past) {
		spent, rate, last = spent+rate*w.Time.Sub(last).Hours(), float64(story.CostMicros(w)), w.Time
		if got := p.cost.total.OnDemandMicros + p.cost.total.SpotMicros; float64(got) != rate {
			t.Fatalf("at message %d the cost is %d, and the world's is %.0f", w.Sequence, got, rate)
		}
		if len(p.cost.steps) > maxSteps || len(p.details.rows) > maxTimelineRows || len(p.decisions.rows) > maxTimelineRows {
			t.Fatalf("at message %d it holds %d steps and %d rows", w.Sequence, len(p.cost.steps), len(p.details.rows))
		}
	})
	var charted float64
	for i, step := range p.cost.steps[:len(p.cost.steps)-1] {
		lasted := p.cost.steps[i+1].Time.Sub(step.Time)
		if lasted <= 0 {
			t.Fatalf("step %d lasts %s", i, lasted)
		}
		charted += float64(step.OnDemandMicros+step.SpotMicros) * lasted.Hours()
	}
	if spent == 0 || math.Abs(charted-spent) > spent/1e5 {
		t.Errorf("the chart's area is %.0f, and %.0f was spent", charted, spent)
	}
	if len(p.cost.byInstance) != 0 {
		t.Errorf("it still prices %d instances", len(p.cost.byInstance))
	}
}

func TestCostHistoryForgets(t *testing.T) {
	s := incident()
	h := fold(s, 90*time.Second, nil).cost
	if steps := h.since(s.Now); len(steps) != 2 || !steps[0].Time.Equal(s.Now.Add(-90*time.Second)) || steps[0].Instances != 1 {
		t.Errorf("the last 90 seconds are %+v", steps)
	}
	if steps := h.since(s.Now.Add(time.Hour)); len(steps) != 1 || steps[0].Instances != 2 {
		t.Errorf("an hour later it holds %+v, want only the cost that still holds", steps)
	}
}

func TestTimelineLeavesOutListingsAndCountsBursts(t *testing.T) {
	s := consoletest.New(start, "general")
	pods := append(s.Pending(100, "a", "b", "c"), s.Pending(100, "d", "e")...)
	for i := range pods {
		s.Refuse(fmt.Sprint("reason ", i), pods[i:i+1])
	}
	s.Wait(time.Minute)
	s.Refuse("later", pods)
	s.Node("node-a", consoletest.Spot, pods)
	p := fold(s, time.Hour, nil)

	summarize := func(tl timeline) (lines []string) {
		for _, row := range tl.rows {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s+%d %s", row.Type, row.More, row.Subject.Name)))
		}
		return lines
	}
	want := []string{
		"sync.finished+0", "sync.finished+0", "pod.unschedulable+4 shop/a",
		"pod.refused+0 shop/a", "pod.refused+0 shop/b", "pod.refused+2 shop/c", "pod.refused+0 shop/a",
		"launch.requested+0 shop/a", "launch.succeeded+0 i-000008", "node.opened+0 node-a",
	}
	if got := summarize(p.decisions); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	want = slices.Insert(want, len(want)-1, "node.updated+0 node-a", "pod.bound+4 shop/a", "pod.updated+4 shop/a")
	want = slices.Insert(want, slices.Index(want, "launch.requested+0 shop/a"), "round.decided+0")
	if got := summarize(p.details); !slices.Equal(got, want) {
		t.Errorf("with details, got %q\nwant %q", got, want)
	}
}

func TestTimelineCutsLongMessages(t *testing.T) {
	s := consoletest.New(start, "general")
	s.Refuse(strings.Repeat("é", 1<<19), s.Pending(1, "ab"))
	if text := fold(s, time.Hour, nil).decisions.newestFirst()[0].Text; len(text) > maxTextBytes+3 || !utf8.ValidString(text) {
		t.Errorf("kept %d bytes, ending in %q", len(text), text[len(text)-10:])
	}
}
