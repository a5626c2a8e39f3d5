package console

import (
	"strings"
	"testing"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	"joiner.sh/joiner/internal/history/story"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestStaysAndMoves(t *testing.T) {
	l := replaytest.New(t).FallBack()
	now := func() *Console {
		c, err := openFile(t, l.File(), replay.Point{})
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	l.Stay("budget", "<b>none</b>\n", pb.RetirementReason_RETIREMENT_REASON_DRIFTED)
	if page := get[nodePage](t, now(), "/api/nodes?filter=budget"); page.Matched != 1 || page.Nodes[0].Standing != `stays (budget), though drifted: <b>none</b>\n` {
		t.Errorf("the nodes that a budget keeps are %+v", page)
	}

	l.Stay("policy", "nothing calls for it", 0).PlanMove().Replace()
	c := now()
	if page := get[nodePage](t, c, "/api/nodes?filter=move-1"); page.Matched != 1 || !strings.HasPrefix(page.Nodes[0].Standing, "is in move move-1") {
		t.Errorf("the nodes of the move are %+v", page)
	}
	var got []string
	for _, row := range get[[]timelineRow](t, c, "/api/timeline") {
		if row.Type == "move.planned" || row.Type == "node.stayed" {
			if got = append(got, row.Type); row.Subject != (subject{story.KindNode, replaytest.Node}) {
				t.Errorf("%s links to %+v", row.Type, row.Subject)
			}
		}
	}
	if strings.Join(got, " ") != "move.planned node.stayed" {
		t.Errorf("the timeline has %q, want the move and only the stay that held something back", got)
	}
}
