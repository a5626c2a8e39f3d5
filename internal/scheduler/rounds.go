package scheduler

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (s *scheduler) launchRounds(ctx context.Context, term *service.Term) error {
	s.withBatch(func(b *batch) { b.dueBy(time.Now()) })
	timer := time.NewTimer(0)
	defer timer.Stop()
	var wasStale string
	for {
		var due time.Time
		var events []*pb.Event
		s.requesting.Lock()
		changed := s.follower.View(func(w *world.World) {
			stale := w.Stale(time.Now(), s.env.Options.StaleAfter)
			if stale != wasStale && stale != "" {
				s.env.Log.Warn("the world is stale, so nothing is launched or retired", "reason", stale)
			}
			// The batch keeps, and the message that makes the world fresh wakes this loop.
			if wasStale = stale; stale != "" {
				return
			}
			s.withBatch(func(b *batch) { due = b.due() })
			if due.IsZero() || time.Now().Before(due) {
				return
			}
			var plan decide.Plan
			plan, events = s.round(w, pb.RoundKind_ROUND_KIND_LAUNCH, decide.Decide)
			s.requests += len(plan.Launches)
			s.withBatch(func(b *batch) {
				b.taken()
				b.dueBy(plan.Wake)
				due = b.due()
			})
		})
		// Publish returns once the world has the events, so the next round counts this one's nodes.
		err := term.Publish(ctx, events...)
		s.requesting.Unlock()
		if err != nil {
			return err
		}
		if timer.Stop(); !due.IsZero() {
			timer.Reset(time.Until(due))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-timer.C:
		}
	}
}

func (s *scheduler) withBatch(use func(*batch)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.batch)
}

// round decides once. It returns no events if there is nothing new to say.
func (s *scheduler) round(
	w *world.World, kind pb.RoundKind, decider func(*world.World, *pb.Settings, time.Time) decide.Plan,
) (decide.Plan, []*pb.Event) {
	started := time.Now()
	now := started.UTC().Round(0)
	if now.Before(w.Time) {
		now = w.Time
	}
	plan := decider(w, s.settings.Decide, now)
	events := plan.Events(w)
	if len(events) == 0 {
		return plan, nil
	}
	round := &pb.Round{
		Id: plan.RoundID, ReadSequence: w.Sequence, Time: timestamppb.New(now), Settings: s.settings.Decide,
		Build: model.Build(), Kind: kind, Events: int32(len(events)), Took: durationpb.New(time.Since(started)),
	}
	s.log(w, round, events)
	return plan, append([]*pb.Event{{Body: &pb.Event_RoundDecided{RoundDecided: round}}}, events...)
}

func (s *scheduler) log(w *world.World, round *pb.Round, events []*pb.Event) {
	log := s.env.Log.With("round", round.GetId())
	example := func(uids []string) string { return model.PodName(w.Pods[uids[0]].GetPod()) }
	for _, event := range events {
		switch body := event.GetBody().(type) {
		case *pb.Event_LaunchRequested:
			launch := body.LaunchRequested
			first := launch.GetOfferings()[0]
			log.Info("requesting a launch", "launch", launch.GetId(), "pool", launch.GetTemplate().GetPool(), "nodes", len(launch.GetNodes()),
				"type", first.GetInstanceType(), "capacityType", model.CapacityTypeName(first.GetCapacityType()), "offerings", len(launch.GetOfferings()))
		case *pb.Event_PodRelaxed:
			x := body.PodRelaxed
			log.Info("relaxing a preference", "pod", example(x.GetPodUids()), "pods", len(x.GetPodUids()), "constraint", x.GetConstraint(), "reason", x.GetReason())
		case *pb.Event_PodRefused:
			x := body.PodRefused
			log.Warn("refusing", "pod", example(x.GetPodUids()), "pods", len(x.GetPodUids()), "reason", x.GetReason())
		case *pb.Event_ClassBanned:
			x := body.ClassBanned
			log.Warn("banning offerings", "class", x.GetClass(), "code", x.GetCode(), "for", x.GetLength().AsDuration().String())
		case *pb.Event_MovePlanned:
			x := body.MovePlanned
			log.Info("planning a move", "nodes", len(x.GetRetirements()), "evictions", x.GetEvictions(), "reason", x.GetRetirements()[0].GetMessage())
		case *pb.Event_MoveEnded:
			x := body.MoveEnded
			log.Info("ending a move", "move", x.GetMoveId(), "calledOff", x.GetCalledOff(), "reason", x.GetMessage())
		case *pb.Event_NodeRetired:
			x := body.NodeRetired
			log.Info("retiring", "instance", x.GetInstanceId(), "node", x.GetNodeName(), "reason", x.GetMessage())
		}
	}
}
