package scheduler

import (
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A search that found nothing is followed by a pause of at least this many times its length.
const searchRest = 10

// Core says when each kind of round is due, and turns its plan into events. It has no goroutines or clients.
//
// Launches and Overtaken share the limits, so one caller's events must be in the world before the
// other is called. Retirements and Search share the disruption budgets in the same way.
type Core struct {
	settings Settings
	logger   *slog.Logger
	clock    func() time.Time
	panics   *prometheus.CounterVec // nil unless it survives them

	mu    sync.Mutex
	batch batch
	// requests counts the launches for pending pods.
	requests int

	wasStale   string
	nextSearch time.Time

	launching, retiring, searching, shadowing rounds
}

// NewCore takes a clock, and not a time, as rounds log how long they took.
func NewCore(settings Settings, logger *slog.Logger, clock func() time.Time) *Core {
	return &Core{
		settings: settings, logger: logger, clock: clock, batch: batch{Batching: settings.Batch},
		launching: rounds{kind: pb.RoundKind_ROUND_KIND_LAUNCH}, retiring: rounds{kind: pb.RoundKind_ROUND_KIND_RETIREMENT},
		searching: rounds{kind: pb.RoundKind_ROUND_KIND_MOVE}, shadowing: rounds{kind: pb.RoundKind_ROUND_KIND_SHADOW},
	}
}

// Observe tells the core of each update of the world, in a standby too.
func (c *Core) Observe(w *world.World, update service.Update) {
	c.withBatch(func(b *batch) { b.observe(w, update, c.clock()) })
}

// Begin starts a term.
func (c *Core) Begin() {
	c.wasStale, c.nextSearch = "", time.Time{}
	c.withBatch(func(b *batch) { b.dueBy(c.clock()) })
}

// Launches runs a launch round if one is due. It returns when the next is, or zero if that takes a change.
func (c *Core) Launches(w *world.World) (events []*pb.Event, due time.Time) {
	stale := w.Stale(c.clock(), c.settings.Decide.GetStaleAfter().AsDuration())
	if stale != c.wasStale && stale != "" {
		c.logger.Warn("the world is stale, so nothing is launched or retired", "reason", stale)
	}
	// The batch keeps, and the message that makes the world fresh is a change.
	if c.wasStale = stale; stale != "" {
		return nil, time.Time{}
	}
	c.withBatch(func(b *batch) { due = b.due() })
	if due.IsZero() || c.clock().Before(due) {
		return nil, due
	}
	plan, events := c.round(w, &c.launching, decide.Decide)
	c.requests += len(plan.Launches)
	c.withBatch(func(b *batch) {
		b.taken()
		b.dueBy(plan.Wake)
		due = b.due()
	})
	return events, due
}

// Retirements runs a retirement round, and reports whether a search for a move should follow it.
func (c *Core) Retirements(w *world.World) (events []*pb.Event, search bool) {
	plan, events := c.round(w, &c.retiring, decide.Retire)
	now := c.clock()
	if now.Before(c.retiring.retryAt) || now.Before(c.searching.retryAt) {
		return events, false // without retirement rounds, a move would never be taken further
	}
	return events, !plan.Wake.IsZero() || !now.Before(c.nextSearch)
}

// Requests counts the launches that rounds have asked for. Read it before copying the world for a search.
func (c *Core) Requests() int { return c.requests }

// Search runs a move round. If its plan is Limited, ask Overtaken before publishing the events.
func (c *Core) Search(w *world.World) (decide.Plan, []*pb.Event) {
	started := c.clock()
	plan, events := c.round(w, &c.searching, decide.Move)
	c.nextSearch = c.clock().Add(max(c.settings.MoveInterval, searchRest*c.clock().Sub(started)))
	return plan, events
}

// Overtaken reports whether a search's plan must be dropped, given what Requests said before it.
func (c *Core) Overtaken(plan decide.Plan, requests int) bool {
	if c.requests != requests {
		c.logger.Info("dropping a move, as pending pods may have used up the limits meanwhile", "round", plan.RoundID)
	}
	return c.requests != requests
}

func (c *Core) withBatch(use func(*batch)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use(&c.batch)
}

// round decides once. It returns no events if there is nothing new to say.
// While its kind is backing off from a panic, the plan holds only the time to try again.
func (c *Core) round(
	w *world.World, r *rounds, decider func(*world.World, *pb.Settings, time.Time) decide.Plan,
) (plan decide.Plan, events []*pb.Event) {
	started := c.clock()
	if started.Before(r.retryAt) {
		return decide.Plan{Wake: r.retryAt}, nil
	}
	now := started.UTC().Round(0)
	if now.Before(w.Time) {
		now = w.Time
	}
	decided := c.survives(r, func() { plan = decider(w, c.settings.Decide, now) })
	if !decided && r.kind == pb.RoundKind_ROUND_KIND_LAUNCH {
		c.survives(r, func() { plan, decided = decide.Salvage(w, c.settings.Decide, now) })
	}
	if !decided || !c.survives(r, func() { events = plan.Events(w) }) {
		r.backOff(c.clock())
		return decide.Plan{Wake: r.retryAt}, nil
	}
	r.failures = 0
	if len(events) == 0 {
		return plan, nil
	}
	round := &pb.Round{
		Id: plan.RoundID, ReadSequence: w.Sequence, Time: timestamppb.New(now), Settings: c.settings.Decide,
		Build: model.Build(), Kind: r.kind, Events: int32(len(events)), Took: durationpb.New(c.clock().Sub(started)),
	}
	c.log(w, round, events)
	return plan, append([]*pb.Event{{Body: &pb.Event_RoundDecided{RoundDecided: round}}}, events...)
}

func (c *Core) log(w *world.World, round *pb.Round, events []*pb.Event) {
	log := c.logger.With("round", round.GetId())
	example := func(uids []string) string { return model.PodName(w.Pods[uids[0]].GetPod()) }
	for _, event := range events {
		switch body := event.GetBody().(type) {
		case *pb.Event_LaunchRequested:
			launch := body.LaunchRequested
			first := launch.GetOfferings()[0]
			log.Info("requesting a launch", "launch", launch.GetId(), "pool", launch.GetTemplate().GetPool(), "nodes", len(launch.GetNodes()),
				"type", first.GetInstanceType(), "capacity_type", model.CapacityTypeName(first.GetCapacityType()), "offerings", len(launch.GetOfferings()))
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
			log.Info("ending a move", "move", x.GetMoveId(), "called_off", x.GetCalledOff(), "reason", x.GetMessage())
		case *pb.Event_NodeRetired:
			x := body.NodeRetired
			log.Info("retiring", "instance", x.GetInstanceId(), "node", x.GetNodeName(), "reason", x.GetMessage())
		}
	}
}
