package differential

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func publish(w *world.World, publisher pb.Publisher, events []*pb.Event) {
	w.Apply(pb.Entry{Epoch: w.Epoch, Sequence: w.Sequence + 1, Time: now, Publisher: publisher, Events: events})
}

// TestShufflingChangesNothing shuffles the documents, and then the order in which the pods reach the log.
func TestShufflingChangesNothing(t *testing.T) {
	run(t, func(r *round, _ coverage) error {
		want, err := r.shuffled(func(int, func(i, j int)) {})
		if err != nil {
			return err
		}
		got, err := r.shuffled(rand.New(rand.NewPCG(r.seed, 2)).Shuffle)
		if err != nil {
			return err
		}
		same := func(a, b *pb.Event) bool { return proto.Equal(a, b) }
		if a, b := want.plan.Events(want.world), got.plan.Events(got.world); !slices.EqualFunc(a, b, same) {
			return fmt.Errorf("the events differ:\n%v\n%v", a, b)
		}
		if !slices.Equal(want.plan.Expected, got.plan.Expected) || !slices.Equal(want.plan.Order, got.plan.Order) {
			return errors.New("the expected pods or the order differ")
		}
		return nil
	})
}

func (s scenario) shuffled(shuffle func(n int, swap func(i, j int))) (*round, error) {
	s.objects, s.unavailable = slices.Clone(s.objects), slices.Clone(s.unavailable)
	shuffle(len(s.objects), func(i, j int) { s.objects[i], s.objects[j] = s.objects[j], s.objects[i] })
	shuffle(len(s.unavailable), func(i, j int) { s.unavailable[i], s.unavailable[j] = s.unavailable[j], s.unavailable[i] })
	w, err := s.world()
	if err != nil {
		return nil, err
	}
	var deletes, arrivals []*pb.Event
	for _, state := range world.Sorted(w.Pods) {
		if pod := state.GetPod(); pod.GetUnschedulable() {
			deletes = append(deletes, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: pod.GetUid()}}})
			arrivals = append(arrivals, &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: proto.CloneOf(pod)}})
		}
	}
	shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
	publish(w, pb.Watcher, append(deletes, arrivals...))
	return &round{s, w, decide.Decide(w, s.settings(), now)}, nil
}

func TestEveryPendingPodGetsOneAnswer(t *testing.T) {
	run(t, func(r *round, _ coverage) error {
		answered := r.placed()
		for _, refusal := range r.plan.Refusals {
			if answered = append(answered, refusal.GetPodUids()...); refusal.GetReason() == "" {
				return fmt.Errorf("a refusal has no reason: %v", refusal)
			}
		}
		var pending []string
		for _, pod := range all[*corev1.Pod](r.scenario) {
			if pod.Spec.NodeName == "" {
				pending = append(pending, uid(pod))
			}
		}
		slices.Sort(pending)
		if slices.Sort(answered); !slices.Equal(answered, pending) {
			return fmt.Errorf("the answers do not match the pods: %v are pending, and %v are answered", pending, answered)
		}
		for _, launch := range r.plan.Launches {
			empty := func(n *pb.PlannedNode) bool { return len(n.GetPodUids()) == 0 }
			if len(launch.GetNodes()) == 0 || len(launch.GetOfferings()) == 0 || slices.ContainsFunc(launch.GetNodes(), empty) {
				return fmt.Errorf("a launch lacks nodes, offerings or pods: %v", launch)
			}
		}
		return nil
	})
}

// TestASecondRoundBuysNothingTwice folds a plan into the world, as the scheduler does before it decides again.
func TestASecondRoundBuysNothingTwice(t *testing.T) {
	seen := run(t, func(r *round, seen coverage) error {
		publish(r.world, pb.Scheduler, r.plan.Events(r.world))
		if len(r.world.Launches) != len(r.plan.Launches) {
			return fmt.Errorf("the events lose launches: %d of %d are in the world", len(r.world.Launches), len(r.plan.Launches))
		}
		seen["launches folded"] += len(r.plan.Launches)
		placed, second := r.placed(), decide.Decide(r.world, r.settings(), now)
		for _, launch := range second.Launches {
			for _, planned := range launch.GetNodes() {
				for _, pod := range planned.GetPodUids() {
					if slices.Contains(placed, pod) {
						return fmt.Errorf("a second round launches for a pod that had a place: %s\n%s", pod, describe(r, r.judgeCase(func(int) int { return 0 })))
					}
					seen["pods refused, then planned"]++
				}
			}
		}
		r.plan.Launches = append(r.plan.Launches, second.Launches...)
		return r.keepsLimits(seen)
	})
	seen.require(t, 1, "launches folded")
}

func TestNoLimitIsPassed(t *testing.T) {
	run(t, (*round).keepsLimits).require(t, 25, "pool limits in use", "cluster caps in use")
}

// costLimit stands beside the resources and "nodes" in a usage.
const costLimit = "cost"

type usage map[string]int64

func (u usage) add(other usage, times int) {
	for name, amount := range other {
		u[name] += amount * int64(times)
	}
}

func units(name corev1.ResourceName, list corev1.ResourceList) int64 {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// keepsLimits allows a limit that was passed already, so long as the plan adds nothing to it.
func (r *round) keepsLimits(seen coverage) error {
	const cluster = ""
	before, added := map[string]usage{cluster: {}}, map[string]usage{cluster: {}}
	for _, name := range poolNames {
		before[name], added[name] = usage{}, usage{}
	}
	for _, node := range all[*corev1.Node](r.scenario) {
		if pool := node.Labels[model.LabelPool]; pool != "" {
			u := r.nodeUsage(node)
			before[pool].add(u, 1)
			before[cluster].add(u, 1)
		}
	}
	for _, launch := range r.plan.Launches {
		u := r.largest(launch)
		added[launch.GetTemplate().GetPool()].add(u, len(launch.GetNodes()))
		added[cluster].add(u, len(launch.GetNodes()))
	}
	limits := map[string]usage{cluster: {model.LimitNodes: int64(r.maxNodes), costLimit: r.maxCostMicros}}
	maps.DeleteFunc(limits[cluster], func(_ string, limit int64) bool { return limit == 0 })
	for _, pool := range all[*apis.NodePool](r.scenario) {
		limits[pool.Name] = usage{}
		for name := range pool.Spec.Limits {
			limits[pool.Name][string(name)] = units(name, pool.Spec.Limits)
		}
	}
	for pool, byName := range limits {
		for name, limit := range byName {
			switch {
			case added[pool][name] == 0:
			case before[pool][name]+added[pool][name] > limit:
				return fmt.Errorf("a limit is passed: pool %q may have %d %s, had %d, and gets %d more", pool, limit, name, before[pool][name], added[pool][name])
			case pool == cluster:
				seen["cluster caps in use"]++
			default:
				seen["pool limits in use"]++
			}
		}
	}
	return nil
}

func (r *round) nodeUsage(node *corev1.Node) usage {
	u := usage{model.LimitNodes: 1}
	for name := range node.Status.Capacity {
		u[string(name)] = units(name, node.Status.Capacity)
	}
	for _, price := range r.world.Types[node.Labels[model.LabelInstanceType]].GetPrices() {
		if price.GetZone() == node.Labels[model.LabelZone] && model.CapacityTypeName(price.GetCapacityType()) == node.Labels[model.LabelCapacityType] {
			u[costLimit] = price.GetMicros()
		}
	}
	return u
}

// largest is the most that one node of a launch can count, whichever offering it becomes.
func (r *round) largest(launch *pb.Launch) usage {
	u := usage{model.LimitNodes: 1}
	for _, offering := range launch.GetOfferings() {
		t := r.world.Types[offering.GetInstanceType()]
		for name, amount := range map[string]int64{
			model.CPU: int64(t.GetVcpus()) * 1000, model.Memory: t.GetMemoryMib() << 20,
			model.NvidiaGPU: t.GetDevices()[model.NvidiaGPU], costLimit: offering.GetPriceMicros(),
		} {
			u[name] = max(u[name], amount)
		}
	}
	return u
}

func (r *round) zonesOf(pool *apis.NodePool) map[string]bool {
	everything := *r
	everything.unavailable = nil
	allowed := map[string]bool{}
	for _, p := range everything.probes(pool, nil, nil) {
		for _, variant := range p.Variants {
			allowed[variant[model.LabelZone]] = true
		}
	}
	return allowed
}

func TestMinValuesHold(t *testing.T) {
	run(t, func(r *round, seen coverage) error {
		for _, launch := range r.plan.Launches {
			pool := named[*apis.NodePool](r.scenario, launch.GetTemplate().GetPool())
			for _, requirement := range pool.Spec.Template.Spec.Requirements {
				if requirement.MinValues == nil {
					continue
				}
				values := map[string]bool{}
				for _, offering := range launch.GetOfferings() {
					node, _ := r.launched("planned", launch.GetTemplate(), offering)
					values[node.Labels[requirement.Key]] = true
				}
				if requirement.Key == model.LabelZone { // here it asks only that the pool allow that many
					values = r.zonesOf(pool)
				}
				if seen["launches with minValues"]++; len(values) < int(*requirement.MinValues) {
					return fmt.Errorf("too few values: %s needs %d, and has %s",
						requirement.Key, *requirement.MinValues, strings.Join(slices.Sorted(maps.Keys(values)), ", "))
				}
			}
		}
		return nil
	}).require(t, 10, "launches with minValues")
}
