package decide_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/history/actors"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// An idle scheduler rests for as long as its latest plans hold. So a wait that a round does not note would end minutes late.
func TestAPlanHoldsNoLongerThanTheFirstWaitThatEnds(t *testing.T) {
	const wait = 137 * time.Second
	pool := func(change func(*pb.Disruption)) func(*stage) {
		return func(s *stage) { s.editPool(s.World.PoolNamed("p"), func(p *pb.Pool) { change(p.GetDisruption()) }) }
	}
	patient := pool(func(d *pb.Disruption) { d.ConsolidateAfter = durationpb.New(wait) })
	for name, test := range map[string]struct {
		before func(*stage)
		script string
	}{
		"consolidateAfter, of an empty node": {patient, "> delete web\n> delete spike"},
		"consolidateAfter, of a busy node":   {patient, "> delete spike"},
		"expireAfter":                        {pool(func(d *pb.Disruption) { d.ExpireAfter = durationpb.New(wait) }), ""},
		"a budget's schedule": {pool(func(d *pb.Disruption) {
			d.Budgets = []*pb.Budget{{Schedule: "0 14 * * *", Duration: durationpb.New(3 * time.Minute)}}
		}), "> delete spike"},
		"do-not-disrupt for a time": {func(s *stage) {
			s.editPod("web-0", func(p *pb.Pod) { p.DoNotDisrupt, p.DoNotDisruptFor = true, durationpb.New(wait) })
		}, "> delete spike"},
		"a pod that is not Ready": {func(s *stage) {
			s.editPod("web-0", func(p *pb.Pod) { p.Ready, p.UnreadyAt = false, timestamppb.New(s.Now.Add(wait-10*time.Minute)) })
			s.editPod("spike-0", func(p *pb.Pod) { p.Spec = s.World.Pods["default/web-0"].GetPod().GetSpec() })
		}, ""},
		"a repair":             {script: "> set --repair-after=137s\n> ail i-1"},
		"a deleted pool":       {script: "> set --deleted-pool-wait=137s\n> delete-pool p"},
		"a failed move":        {script: "> set --move-backoff=137s\n> delete spike\n> move\n> pause x\n> retire\n> pause"},
		"a slow replacement":   {script: "> set --move-timeout=137s\n> delete spike\n> move\n> answer"},
		"a registration":       {script: "> set --registration-timeout=137s\n> replicate spike-0 spike-1\n> settle"},
		"the wait of a regret": {script: "> set --regret-wait=137s --eviction-cost=0.05\n> delete spike\n> live 30s\n> apply large\n> live 20s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := hostile(t, onDemandPool("m5.large, m5.2xlarge")+deploymentOf("spike", 1, asking("6")))
			s.files = map[string]string{"large": deploymentOf("large", 1, asking("7900m"))}
			s.Live(2 * actors.Step)
			if test.before != nil {
				test.before(s)
			}
			play(s, test.script)
			if err := s.restUntilNews(); err != nil {
				t.Error(err)
			}
		})
	}
}

// restUntilNews lets only time pass, until a round has something to say. That must be just when its latest plan ceased to hold.
func (s *stage) restUntilNews() error {
	rounds := []actors.Round{decide.Retire, decide.Move}
	for _, round := range append(rounds, rounds...) {
		s.Run(round)
	}
	holds := make([]time.Time, len(rounds))
	for start := s.Now; s.Now.Sub(start) < 4*time.Minute; s.Wait(5 * time.Second) {
		for i, round := range rounds {
			plan := round(s.World, s.Settings, s.Now)
			switch events := plan.Events(s.World); {
			case len(events) > 0 && s.Now.Sub(start) < time.Minute:
				return fmt.Errorf("it did not wait to publish %v", events)
			case len(events) > 0 && s.Now.Before(holds[i]):
				return fmt.Errorf("at %s it has %v to publish, but its plan was to hold until %s", s.Now, events, holds[i])
			case len(events) > 0:
				return nil
			case !s.Now.Before(holds[i]):
				holds[i] = plan.Holds
			}
		}
	}
	return fmt.Errorf("no wait ended by %s", s.Now)
}
