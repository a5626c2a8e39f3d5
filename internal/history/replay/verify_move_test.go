package replay_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestTheRoundsOfAMoveVerify(t *testing.T) {
	l := replaytest.New(t).FallBack().DecideMove().Replace().Taint()
	l.Publish(pb.Scheduler, l.Decide(retirementRound)...)
	if len(l.Find("node.retired")) != 1 {
		t.Fatal("the move did not start")
	}
	if v := verify(t, open(t, l.File())); v.Matched != 4 || v.Skipped != 0 || v.Divergence != nil {
		t.Errorf("got %+v", v)
	}
	l.Find("move.planned")[0].Events[0].GetMovePlanned().SavingMicros++
	if d := verify(t, open(t, l.File())).Divergence; d == nil || len(d.Fields) != 1 || d.Fields[0].Path != "movePlanned.savingMicros" {
		t.Errorf("another saving gave %+v", d)
	}
}

func TestARoundOfAnUnknownKindIsSkipped(t *testing.T) {
	l := replaytest.New(t).FallBack()
	events := l.Decide(pb.RoundKind_ROUND_KIND_MOVE)
	events[0].GetRoundDecided().Kind = 99
	l.Publish(pb.Scheduler, events...)
	if v := verify(t, open(t, l.File())); v.Matched != 2 || v.Skipped != 1 || v.Divergence != nil {
		t.Errorf("got %+v", v)
	}
}

func TestCompareAMove(t *testing.T) {
	l := replaytest.New(t).FallBack().DecideMove()
	s, pool := open(t, l.File()), proto.CloneOf(l.World.PoolNamed("default"))
	if same, err := s.Compare(t.Context(), replay.Range{}, replay.Amendment{Pools: []*pb.Pool{pool}}); err != nil || same.Rounds != 3 || len(same.Changed) != 0 {
		t.Errorf("with the same pool: %+v, %v", same, err)
	}
	pool.Disruption.Budgets = []*pb.Budget{{}}
	frozen, err := s.Compare(t.Context(), replay.Range{}, replay.Amendment{Pools: []*pb.Pool{pool}})
	if err != nil || len(frozen.Changed) != 1 {
		t.Fatalf("with a budget of none: %+v, %v", frozen, err)
	}
	before, after := frozen.Changed[0].Before, frozen.Changed[0].After
	if before.Move == nil || !slices.Equal(before.Move.Retires, []string{replaytest.Instance}) || before.AddedPerHour() >= 0 ||
		after.Move != nil || after.AddedPerHour() != 0 {
		t.Errorf("the budget should stop a move that saves money: before %+v, after %+v", before, after)
	}
}
