package replay

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// round is a logged round, and the sequence of its own message.
type round struct {
	*pb.Round
	sequence uint64
}

// decide repeats a round on the world that it read. known is false for a kind of round that this release lacks.
func (r round) decide(w *world.World) (plan decide.Plan, known bool) {
	return decide.Again(r.GetKind(), w, r.GetSettings(), r.GetTime().AsTime())
}

// eachRound folds a range. It calls repeat with a new plan when the world is the one that a round read, and visit after
// each message. It returns how many rounds it left out, as they read an earlier world or are of an unknown kind.
func (s *Source) eachRound(
	ctx context.Context, r Range, repeat func(*world.World, round, decide.Plan), visit func(*world.World, pb.Entry) error,
) (skipped int, err error) {
	c, err := s.Open(ctx, r)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	if c.stream.partial {
		return 0, errors.New("no checkpoint covers the start of this log, so the worlds that its rounds read are lost")
	}
	rounds, err := s.rounds(ctx, c.World.Sequence, r.Until)
	if err != nil {
		return 0, err
	}
	all := len(rounds)
	rounds = slices.DeleteFunc(rounds, func(r round) bool {
		return r.GetReadSequence() < c.World.Sequence || r.GetReadSequence() >= r.sequence
	})
	skipped = all - len(rounds)
	// Rounds of different kinds overlap, so they are not logged in the order that they read.
	slices.SortStableFunc(rounds, func(a, b round) int { return cmp.Compare(a.GetReadSequence(), b.GetReadSequence()) })
	repeatDue := func() {
		for len(rounds) > 0 && rounds[0].GetReadSequence() == c.World.Sequence {
			if plan, known := rounds[0].decide(c.World); known {
				repeat(c.World, rounds[0], plan)
			} else {
				skipped++
			}
			rounds = rounds[1:]
		}
	}
	repeatDue()
	err = c.Each(ctx, func(entry pb.Entry) error {
		repeatDue()
		return visit(c.World, entry)
	})
	return skipped, err
}

// rounds lists the rounds in a separate, earlier pass. A round is logged some messages after the world that it
// read, so a single pass would already have changed that world when it met the round.
func (s *Source) rounds(ctx context.Context, after uint64, until Point) ([]round, error) {
	from, err := s.store.open(ctx, Point{Sequence: after}, reading{only: pb.Scheduler})
	if err != nil {
		return nil, err
	}
	defer from.close()
	var rounds []round
	var settings *pb.Settings
	for {
		entry, err := s.read(ctx, from)
		if errors.Is(err, io.EOF) || err == nil && until.before(entry.Sequence, entry.Time) {
			return rounds, nil
		}
		if err != nil {
			return nil, err
		}
		if decided := roundOf(entry); decided != nil && entry.Sequence > after {
			if proto.Equal(decided.GetSettings(), settings) {
				decided.Settings = settings // a week of rounds shares one copy
			}
			settings, rounds = decided.GetSettings(), append(rounds, round{decided, entry.Sequence})
		}
	}
}

func roundOf(entry pb.Entry) *pb.Round {
	if entry.Publisher != pb.Scheduler || len(entry.Events) == 0 {
		return nil
	}
	return entry.Events[0].GetRoundDecided()
}
