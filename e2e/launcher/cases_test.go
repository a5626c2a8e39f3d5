package launcher_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"joiner.sh/joiner/e2e/stack/ec2sim"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/service/scheduler"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// schedule runs the real scheduler beside the launcher. No instance ever registers.
func (r *rig) schedule(edits ...func(*pb.Settings)) (stop func()) {
	settings, env := scheduler.DefaultSettings(), r.newEnv("scheduler")
	settings.Batch.Lone, settings.Batch.Recheck, settings.RetireInterval = 10*time.Millisecond, 20*time.Millisecond, 20*time.Millisecond
	for _, edit := range edits {
		edit(settings.Decide)
	}
	return r.background(func(ctx context.Context) {
		if err := scheduler.Run(ctx, env, settings); err != nil {
			r.t.Error(err)
		}
	})
}

// apply plays the watcher for some manifests. A pool that is applied again has been edited.
func (r *rig) apply(manifests ...string) {
	r.t.Helper()
	var set manifest.Set
	r.check(set.Read("test", strings.NewReader(strings.Join(manifests, "\n---\n"))))
	events, err := set.Events()
	r.check(err)
	for _, event := range events {
		if pool := event.GetPoolUpdated(); pool != nil {
			r.follower.View(func(w *world.World) { pool.Generation = w.Pools[pool.GetUid()].GetGeneration() + 1 })
			pool.NodeClass = "default"
		}
	}
	r.publish(r.watcher, events...)
}

func nodePool(name, capacityTypes, instanceTypes, more string) string {
	return fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {template: {spec: {
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default},
  requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [%s]},
    {key: node.kubernetes.io/instance-type, operator: In, values: [%s]}]}}, %s}}`, name, capacityTypes, instanceTypes, more)
}

func deployment(replicas int, cpu, more string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: pause, resources: {requests: {cpu: "%s"}}}], %s}}}}`, replicas, cpu, more)
}

// awaitPods waits until so many pods have an instance, and so many a refusal that holds a phrase.
func (r *rig) awaitPods(housed, refused int, phrase string) {
	r.t.Helper()
	r.awaitWorld(fmt.Sprintf("%d pods with an instance and %d refused with %q", housed, refused, phrase), func(w *world.World) bool {
		var got [2]int
		for state := range w.Pending() {
			if w.Boots[state.GetPlannedId()].GetInstanceId() != "" {
				got[0]++
			} else if state.GetRefusal() != "" && strings.Contains(state.GetRefusal(), phrase) {
				got[1]++
			}
		}
		return got == [2]int{housed, refused} && len(w.Launches) == 0
	})
}

func (r *rig) expectLive(want ...string) {
	r.t.Helper()
	var got []string
	for _, instance := range r.live() {
		got = append(got, instance.InstanceType+" "+instance.CapacityType)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("EC2 has %q, want %q", got, want)
	}
}

func TestPodsArePackedAgainAroundAShortage(t *testing.T) {
	r := newRig(newAccount(t))
	r.check(r.sim.TakeCapacity(t.Context(), control.Outage{InstanceType: "m5.24xlarge", CapacityType: control.Spot}))
	r.schedule(func(s *pb.Settings) { s.NodeCostMicros, s.SpreadPercent = 10_000, 0 }) // so that one large node is the first choice
	r.apply(nodePool("default", "spot, on-demand", "m5.12xlarge, m5.24xlarge", ""), deployment(2, "45", ""))
	r.awaitPods(2, 0, "")
	r.expectLive("m5.12xlarge spot", "m5.12xlarge spot")
	if first := r.calls("CreateFleet")[0].Fleet; len(first.Errors) == 0 {
		t.Errorf("the first call was %+v, and met no shortage", first)
	}
}

func TestAPoolThatAlwaysFailsGivesWay(t *testing.T) {
	failSpot := func(code string, inside200 bool) func(*rig) {
		return func(r *rig) {
			r.inject(control.Fault{Action: "CreateFleet", CapacityType: control.Spot, Code: code, Inside200: inside200})
		}
	}
	for cause, spoil := range map[string]func(*rig){
		"SomethingNew":                 failSpot("SomethingNew", true),
		"UnauthorizedOperation":        failSpot("UnauthorizedOperation", false),
		"MaxSpotInstanceCountExceeded": failSpot("MaxSpotInstanceCountExceeded", true),
		"InvalidParameterValue": func(r *rig) {
			r.check(r.sim.TakeCapacity(t.Context(), control.Outage{CapacityType: control.Spot, Zone: zoneB, Code: "InvalidParameterValue"}))
			r.check(r.sim.TakeCapacity(t.Context(), control.Outage{CapacityType: control.Spot}))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(newAccount(t))
			spoil(r)
			r.schedule()
			r.apply(nodePool("heavy", "spot", "m5.large, m5.xlarge, m5.2xlarge, m5.4xlarge, m5.8xlarge, m5.12xlarge", "weight: 100"),
				nodePool("light", "on-demand", "m5.large", ""), deployment(1, "1", ""))
			r.awaitPods(1, 0, "")
			r.expectLive("m5.large on-demand")
			if calls := r.calls("CreateFleet"); len(calls) > 4 {
				t.Errorf("it took %d calls, want at most three failures", len(calls))
			}
			r.follower.View(func(w *world.World) {
				if failure := world.Sorted(w.Pods)[0].GetFailure(); failure.GetCode() != cause {
					t.Errorf("the pod was told %v", failure)
				}
			})
		})
	}
}

func TestACorrectedPoolIsTriedAtOnce(t *testing.T) {
	r := newRig(newAccount(t)) // Its marks outlast the test's patience.
	r.check(r.sim.TakeCapacity(t.Context(), control.Outage{InstanceType: "m5.*", Code: "InvalidParameterValue"}))
	r.schedule()
	r.apply(nodePool("default", "on-demand", "m5.large", ""), deployment(1, "1", ""))
	r.awaitPods(0, 1, "InvalidParameterValue")
	r.apply(nodePool("default", "on-demand", "c5.large", ""))
	r.awaitPods(1, 0, "")
	r.expectLive("c5.large on-demand")
}

func TestAPodThatNeedsAZoneGetsItsOtherSubnet(t *testing.T) {
	r := newRig(newAccount(t))
	r.check(r.sim.TakeCapacity(t.Context(), control.Outage{SubnetID: "*a001", Code: "InsufficientFreeAddressesInSubnet"}))
	r.schedule()
	r.apply(nodePool("default", "on-demand", "m5.large", ""), deployment(1, "1", "nodeSelector: {topology.kubernetes.io/zone: "+zoneA+"}"))
	r.awaitPods(1, 0, "")
	if live, calls := r.live(), r.calls("CreateFleet"); len(live) != 1 || live[0].Zone != zoneA || len(calls) != 2 {
		t.Errorf("EC2 has %+v after %+v", live, calls)
	}
}

func TestALimitHoldsAcrossARestart(t *testing.T) {
	r := newRig(newAccount(t, func(c *ec2sim.Config) { c.Cloud.VisibilityDelay = time.Hour }))
	r.inject(control.Fault{Action: "CreateFleet", Count: 1, Reply: control.Hold})
	stop := r.schedule()
	const apart = `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}`
	pool := nodePool("default", "on-demand", "m5.large", `limits: {nodes: "3"}`)
	r.apply(pool, deployment(2, "1", apart))
	r.await("the first call", func() bool { return len(r.live()) == 2 })
	stop()
	r.apply(deployment(5, "1", apart))
	r.schedule()
	r.await("the second call", func() bool { return len(r.live()) > 2 })
	r.check(r.sim.Release(t.Context()))
	r.awaitPods(3, 2, "limit of 3 nodes")
	r.expectLive("m5.large on-demand", "m5.large on-demand", "m5.large on-demand")
}

func TestAPoolWhoseNodesNeverJoinIsPaused(t *testing.T) {
	r := newRig(newAccount(t))
	r.schedule(func(s *pb.Settings) { s.RegistrationTimeout = durationpb.New(200 * time.Millisecond) })
	pool := nodePool("default", "on-demand", "m5.large", "")
	r.apply(pool, deployment(1, "1", ""))
	r.awaitPods(0, 1, "never registered")
	r.await("the terminations", func() bool { return len(r.live()) == 0 })
	if calls := r.calls("CreateFleet"); len(calls) != 3 {
		t.Errorf("it took %d calls, want 3", len(calls))
	}
	r.apply(pool)
	r.await("a launch after the edit", func() bool { return len(r.calls("CreateFleet")) > 3 })
}

func TestAnOrphanIsSweptOnlyFromAFreshWorld(t *testing.T) {
	const timeout = 200 * time.Millisecond
	r := newRig(newAccount(t))
	r.request("l1", 2, onDemand, "m5.large")
	instances, _ := r.outcome("l1")

	// The new log knows of no launch. One instance has a Node, but only the watcher's sync can say so.
	r.nats.Wipe()
	r.beginLog()
	r.publish(r.watcher, &pb.Event{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: "again"}}})
	r.schedule(func(s *pb.Settings) { s.RegistrationTimeout = durationpb.New(timeout) })
	r.awaitWorld("several timeouts", func(w *world.World) bool {
		state := w.Instances[instances[0].GetId()]
		return state.GetInherited() && w.Sources[pb.Scheduler] != nil && w.Time.Sub(state.GetSince().AsTime()) > 5*timeout
	})
	r.expectLive("m5.large on-demand", "m5.large on-demand")

	r.publish(r.watcher,
		&pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{Uid: "n", Name: "n", InstanceId: instances[0].GetId(), Ready: true}}},
		&pb.Event{Body: &pb.Event_SyncFinished{SyncFinished: &pb.Sync{Id: "again", Count: 1}}})
	r.awaitWorld("the sweep", func(w *world.World) bool { return w.Ended[instances[1].GetId()] != nil })
	if live := r.live(); len(live) != 1 || live[0].ID != instances[0].GetId() {
		t.Errorf("EC2 has %+v, want only the instance with a Node", live)
	}
}
