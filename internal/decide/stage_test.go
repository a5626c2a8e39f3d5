package decide_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// stage is a world, with a scenario playing Kubernetes, EC2 and the clock.
type stage struct {
	t        testing.TB
	files    map[string]string
	settings *pb.Settings
	world    *world.World
	now      time.Time
	outages  []outage
	// sick holds globs of the offerings whose nodes never become Ready.
	sick      []string
	launched  int
	evictions int
	said      []string
	// hasty skips the checks that each round gets.
	hasty bool
}

func newStage(t testing.TB, files map[string]string) *stage {
	t.Helper()
	return &stage{t: t, files: files, settings: decide.DefaultSettings(), now: time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)}
}

func (s *stage) run(words []string) []string {
	s.said = nil
	switch args := words[1:]; words[0] {
	case "set": // FLAG...
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		decide.Flags(flags, s.settings)
		decide.LiveFlags(flags, s.settings)
		s.must(flags.Parse(args))
	case "apply": // NAME
		s.apply(args[0])
	case "delete": // POD-PREFIX
		for _, state := range world.Sorted(s.world.Pods) {
			if pod := state.GetPod(); strings.HasPrefix(pod.GetName(), args[0]) {
				s.deletePod(pod)
			}
		}
	case "out": // TYPE:ZONE:CAPACITY_TYPE [CODE]: EC2 has none. With a code it fails the whole pool.
		s.outages = append(s.outages, outage{args[0], strings.Join(args[1:], "")})
	case "back": // EC2 has everything again
		s.outages, s.sick = nil, nil
	case "sick": // TYPE:ZONE:CAPACITY_TYPE: its nodes register, and never become Ready
		s.sick = append(s.sick, args[0])
	case "reserve-enis": // N
		for _, resolution := range world.Sorted(s.world.Resolutions) {
			resolution = proto.CloneOf(resolution)
			resolution.Network = &pb.Network{ReservedEnis: int32(s.number(args[0]))}
			s.publish(pb.Launcher, &pb.Event{Body: &pb.Event_NodeclassResolved{NodeclassResolved: resolution}})
		}
	case "decide": // one launch round
		s.round(decide.Decide)
	case "retire": // one retirement round
		s.round(decide.Retire)
	case "answer": // EC2 answers the open launches
		s.answer()
	case "settle": // decide and answer until nothing more is asked for
		for s.round(decide.Decide); len(s.world.Launches) > 0; s.round(decide.Decide) {
			s.answer()
		}
	case "register": // [taint=KEY] [memory=PERCENT] [no-devices]: instances get Nodes
		s.register(args)
	case "open": // the steward binds what fits and opens the nodes
		s.open()
	case "terminate": // retired instances end
		s.terminate()
	case "interrupt": // INSTANCE KIND
		kind := pb.InterruptionKind(pb.InterruptionKind_value["INTERRUPTION_KIND_"+args[1]])
		s.publish(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{InstanceId: args[0], Kind: kind}}})
	case "evict": // NODE: its pods get pending successors, and are slow to go
		s.evict(args[0])
	case "pause": // [REASON]: with none, resume
		s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_NamespaceUpdated{NamespaceUpdated: &pb.Namespace{Uid: "system", Paused: strings.Join(args, " ")}}})
	case "meddle": // see stage.meddle
		s.meddle(args[0], args[1:])
	case "warnings":
		s.warnings()
	case "wait": // DURATION
		s.wait(s.duration(args[0]))
	case "silence": // DURATION, without heartbeats
		s.now = s.now.Add(s.duration(args[0]))
	case "restart": // from a checkpoint
		var err error
		s.world, err = world.Restore(proto.CloneOf(s.world.Checkpoint()))
		s.must(err)
	default:
		s.runRetiring(words[0], args)
	}
	return s.said
}

func (s *stage) runRetiring(command string, args []string) {
	switch command {
	case "move": // one move round
		s.round(decide.Move)
	case "taint": // the steward taints the nodes that are leaving
		s.taint()
	case "drain": // the pods of retired nodes get pending successors
		s.drain()
	case "live": // DURATION: everyone takes turns
		s.live(s.duration(args[0]))
	case "scale": // CONTROLLER PODS: down
		s.scale(args[0], int(s.number(args[1])))
	case "stop": // POD: it is terminating, with 30 s of grace
		s.editPod(args[0], func(p *pb.Pod) { p.Deleting, p.GoneBy = true, timestamppb.New(s.now.Add(30*time.Second)) })
	case "unready": // POD
		s.editPod(args[0], func(p *pb.Pod) { p.Ready = false })
	case "budget-met": // the PodDisruptionBudgets have just the healthy pods that they need
		for _, budget := range world.Sorted(s.world.PodBudgets) {
			budget = proto.CloneOf(budget)
			budget.Exhausted, budget.Met = true, true
			s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodbudgetUpdated{PodbudgetUpdated: budget}})
		}
	case "delete-pvc": // NAME
		for _, claim := range world.Sorted(s.world.Claims) {
			if claim.GetName() == args[0] {
				s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_ClaimDeleted{ClaimDeleted: &pb.Deletion{Uid: claim.GetUid()}}})
			}
		}
	case "place": // POD NODE: kube-scheduler binds it
		s.editPod(args[0], func(p *pb.Pod) {
			p.NodeName, p.Unschedulable, p.Phase, p.Ready = args[1], false, pb.Phase_PHASE_RUNNING, true
		})
	case "give-up": // INSTANCE: the steward stops waiting for its devices
		s.editNode(s.world.NodeOf(args[0]), func(n *pb.Node) { n.Cordoned, n.Hold = false, nil })
		s.publish(pb.Steward, &pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: &pb.Opening{InstanceId: args[0], Message: "it has no GPU"}}})
	case "power": // INSTANCE on|off
		instance := proto.CloneOf(s.world.Instances[args[0]].GetInstance())
		instance.Stopping = args[1] == "off"
		s.publish(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: instance}})
	case "nodes":
		s.nodes()
	case "delete-pool": // NAME
		s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_PoolDeleted{PoolDeleted: &pb.Deletion{Uid: s.world.PoolNamed(args[0]).GetUid()}}})
	case "delete-node": // INSTANCE
		s.editNode(s.world.NodeOf(args[0]), func(n *pb.Node) { n.Deleting = true })
	case "delete-claim": // INSTANCE
		s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeclaimUpdated{NodeclaimUpdated: &pb.NodeClaim{Uid: args[0], InstanceId: args[0], Deleting: true}}})
	case "protect": // INSTANCE: do-not-disrupt on its Node
		s.editNode(s.world.NodeOf(args[0]), func(n *pb.Node) { n.DoNotDisrupt = true })
	case "ail": // INSTANCE
		s.editNode(s.world.NodeOf(args[0]), func(n *pb.Node) {
			n.Ready, n.Ailment = false, &pb.Ailment{Condition: "Ready=Unknown", Since: timestamppb.New(s.now)}
		})
	case "image": // ID: what the node classes select from now on
		for _, resolution := range world.Sorted(s.world.Resolutions) {
			resolution = proto.CloneOf(resolution)
			resolution.Images[0].Id = args[0]
			s.publish(pb.Launcher, &pb.Event{Body: &pb.Event_NodeclassResolved{NodeclassResolved: resolution}})
		}
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}

func (s *stage) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	s.must(err)
	return d
}

func (s *stage) apply(name string) {
	var set manifest.Set
	s.must(set.Read(name, strings.NewReader(s.files[name])))
	if set.Empty() {
		s.t.Fatalf("the scenario has no manifests called %s", name)
	}
	var err error
	if s.world == nil {
		s.world, err = set.World(manifest.Offline{Region: "us-east-1", Now: s.now})
	} else {
		var events []*pb.Event
		events, err = set.Events()
		for _, event := range events {
			if pool := event.GetPoolUpdated(); pool != nil {
				pool.Generation = s.world.Pools[pool.GetUid()].GetGeneration() + 1
				pool.NodeClass = s.world.Pools[pool.GetUid()].GetNodeClass()
			}
		}
		s.publish(pb.Watcher, events...)
	}
	s.must(err)
	if warnings := set.Warnings(); len(warnings) > 0 {
		s.t.Fatal(warnings)
	}
}

// round also checks that deciding leaves the world alone and gives the same answer on a copy.
func (s *stage) round(decider func(*world.World, *pb.Settings, time.Time) decide.Plan) {
	var before *pb.Checkpoint
	if !s.hasty {
		before = proto.CloneOf(s.world.Checkpoint())
	}
	plan := decider(s.world, s.settings, s.now)
	events := plan.Events(s.world)
	if !s.hasty {
		if !proto.Equal(before, s.world.Checkpoint()) {
			s.t.Fatal("deciding changed the world")
		}
		copied := s.world.Fork()()
		if again := decider(copied, s.settings, s.now).Events(copied); !proto.Equal(&pb.Batch{Events: events}, &pb.Batch{Events: again}) {
			s.t.Fatal("a copy of the world gave another answer")
		}
	}
	s.tell(plan, events)
	s.publish(pb.Scheduler, events...)
}

func (s *stage) publish(publisher pb.Publisher, events ...*pb.Event) {
	s.world.Apply(pb.Entry{Epoch: s.world.Epoch, Sequence: s.world.Sequence + 1, Time: s.now, Publisher: publisher, Events: events})
	if s.world.NeedsReview() {
		s.round(decide.Review)
	}
}

func (s *stage) number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 32)
	s.must(err)
	return n
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) say(parts ...string) { s.said = append(s.said, strings.Join(parts, " ")) }

func count[N int | int32](n N, what string) string { return fmt.Sprintf("%d %s", n, what) }
