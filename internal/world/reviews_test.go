package world_test

import (
	"maps"
	"testing"
	"time"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// choice is what calls for one of the scheduler's choices, and how that shows in the world.
type choice struct {
	happens func(*saga)
	made    func(*world.World) bool
}

// choices are those that a review makes.
var choices = map[string]choice{
	"a successor": {
		func(s *saga) { s.buy("r2", "new", "a", "b", "c"); s.pod("d", "") },
		func(w *world.World) bool { return w.Pods["d"].GetPlannedId() == "new" && !w.Pods["a"].GetDisplaced() },
	},
	"a seat": {
		func(s *saga) {
			s.planMove("old", &pb.Destination{NodeName: "one", PodUids: []string{"a"}}, &pb.Destination{NodeName: "two", PodUids: []string{"b"}})
			s.pod("d", "two")
		},
		func(w *world.World) bool {
			seats := w.Moves["move"].GetSeats()
			return len(seats) == 1 && seats[0].GetNodeName() == "one"
		},
	},
	"a round in vain": {
		func(s *saga) { s.buy("r2", "new"); s.giveUpOn("new") },
		func(w *world.World) bool { return w.Breakers["pool"].GetRounds() == 1 },
	},
}

// regret is a retirement round's choice.
var regret = choice{
	func(s *saga) {
		s.planMove("old")
		s.retire("old", "move")
		launch := requested("again", nil, "p")
		launch.GetLaunchRequested().Offerings[0].PriceMicros = 50
		s.fold(pb.Scheduler, launch)
	},
	func(w *world.World) bool { return w.Regrets["pool"].GetRegrets() == 1 },
}

func (s *saga) schedulerBeats(reviews bool) {
	s.fold(pb.Scheduler, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{Reviews: reviews}}})
}

func TestTheFoldLeavesChoicesToTheScheduler(t *testing.T) {
	for name, choice := range choices {
		s := warned(t)
		s.unreviewed = true
		s.schedulerBeats(true)
		choice.happens(s)
		if choice.made(s.World) || !s.NeedsReview() {
			t.Errorf("%s was chosen with no event", name)
		}
		s.unreviewed = false
		s.review()
		if !choice.made(s.World) {
			t.Errorf("%s was not chosen by the review", name)
		}
	}
}

func TestARegretAwaitsItsEventAndHoldsUpNoLaunch(t *testing.T) {
	s := warned(t)
	s.unreviewed = true
	s.schedulerBeats(true)
	regret.happens(s)
	expect(t, "overspent", world.Overspent(s.Regrets["pool"]), true)
	expect(t, "regretted with no event", regret.made(s.World), false)
	expect(t, "a review is needed", s.NeedsReview(), false)
	s.fold(pb.Scheduler, &pb.Event{Body: &pb.Event_PoolRegretted{PoolRegretted: &pb.Regret{PoolUid: "pool", OwedMicros: 7}}})
	expect(t, "regretted", regret.made(s.World), true)
	expect(t, "owed", s.Regrets["pool"].GetOwedMicros(), 7)
}

func TestTheFirstReleasesChoicesAreInferred(t *testing.T) {
	all := maps.Clone(choices)
	all["a regret"] = regret
	for name, choice := range all {
		for _, rolledBack := range []bool{false, true} {
			s := warned(t)
			s.unreviewed = true
			s.schedulerBeats(rolledBack)
			choice.happens(s)
			if rolledBack {
				s.schedulerBeats(false)
			}
			if !choice.made(s.World) || s.NeedsReview() {
				t.Errorf("%s was not inferred (after a rollback: %t)", name, rolledBack)
			}
		}
	}
}

func TestAMoveLapsesWithoutAScheduler(t *testing.T) {
	for reviews, lasts := range map[bool]time.Duration{false: time.Minute, true: 2 * time.Minute} {
		s := warned(t)
		s.schedulerBeats(reviews)
		s.planMove("old")
		s.pass(lasts - time.Second)
		expect(t, "moves just before", len(s.Moves), 1)
		s.pass(time.Second)
		expect(t, "moves then", len(s.Moves), 0)
	}
}

func TestALateReviewLeavesARunningPodItsPlace(t *testing.T) {
	s := warned(t)
	s.buy("r2", "new", "a", "b", "c")
	s.unreviewed = true
	s.pod("d", "")
	s.fold(pb.Watcher, podDeleted("a"))
	s.unreviewed = false
	s.review()
	s.expectWaiting("after the review", "b>new", "c>new", "d>")
}

func TestABootFromTheFirstReleasesCheckpointCounts(t *testing.T) {
	s := newSaga(t)
	s.buy("r1", "a")
	s.Boots["a"].BoughtIn, s.restored.Boots["a"].BoughtIn = "", "" // That release did not have the field.
	s.giveUpOn("a")
	s.expectRounds("it never registered", 1)
}
