package launcher

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// maxTerminations is both the most IDs in one call and the size of EC2's bucket.
const maxTerminations = 1000

// A sighting is an instance as EC2 listed it.
type sighting struct {
	instance   *pb.Instance
	terminated bool
	reason     string
}

// presence is how an instance of the world has fared in this term's listings.
type presence struct {
	seen        bool
	absentSince time.Time
}

type termination struct {
	job
	alone bool // one bad ID fails all that share its call
}

func (c *Core) poll() {
	if c.ready(&c.pollJob) {
		c.start(&c.pollJob, &listInstances{})
	}
}

// listInstances lists those that carry this cluster's tag.
type listInstances struct {
	outcome
	sightings []sighting
}

func (t *listInstances) finish(c *Core) {
	if t.fault != nil {
		c.retry(&c.pollJob)
		return
	}
	c.repeat(&c.pollJob, c.PollInterval)
	c.listed, c.listedAt, c.listedFresh = make(map[string]sighting, len(t.sightings)), c.now, true
	for _, seen := range t.sightings {
		c.listed[seen.instance.GetId()] = seen
	}
	maps.DeleteFunc(c.presence, func(id string, _ *presence) bool { return c.world.Instances[id] == nil })
	for id := range c.world.Instances {
		if c.presence[id] == nil {
			c.presence[id] = &presence{}
		}
		if _, listed := c.listed[id]; listed {
			*c.presence[id] = presence{seen: true}
		} else if c.presence[id].absentSince.IsZero() {
			c.presence[id].absentSince = c.now
		}
	}
}

// tagged returns a launch's listed instances, by ID. Those that have since ended count: they were launched.
func (c *Core) tagged(launchID string) []*pb.Instance {
	var found []*pb.Instance
	for _, seen := range c.listed {
		if seen.instance.GetLaunchId() == launchID {
			found = append(found, seen.instance)
		}
	}
	slices.SortFunc(found, func(a, b *pb.Instance) int { return strings.Compare(a.GetId(), b.GetId()) })
	return found
}

// worthTelling leaves an open launch's instances to its outcome, or they would count twice: as planned and as booting.
func (c *Core) worthTelling(seen sighting) bool {
	id := seen.instance.GetId()
	awaited := c.world.Instances[id] == nil && c.world.Launches[seen.instance.GetLaunchId()].GetCall() != nil
	return !seen.terminated && !awaited && c.world.Ended[id] == nil
}

// complete prefers what the world has to what a listing lacks, as a new instance's fields come late.
func (c *Core) complete(listed *pb.Instance) *pb.Instance {
	known := c.world.Instances[listed.GetId()].GetInstance()
	if known == nil {
		return listed
	}
	now, before := listed.GetOffering(), known.GetOffering()
	groups := listed.GetSecurityGroupIds()
	if len(groups) == 0 {
		groups = known.GetSecurityGroupIds()
	}
	return &pb.Instance{
		ImageId: cmp.Or(listed.GetImageId(), known.GetImageId()), SubnetId: cmp.Or(listed.GetSubnetId(), known.GetSubnetId()), SecurityGroupIds: groups,
		Id: listed.GetId(), Stopping: listed.GetStopping(), LaunchedAt: cmp.Or(known.GetLaunchedAt(), listed.GetLaunchedAt()),
		Pool: cmp.Or(listed.GetPool(), known.GetPool()), LaunchId: cmp.Or(listed.GetLaunchId(), known.GetLaunchId()),
		Offering: &pb.Offering{
			InstanceType: cmp.Or(now.GetInstanceType(), before.GetInstanceType()), Zone: cmp.Or(now.GetZone(), before.GetZone()),
			CapacityType: cmp.Or(before.GetCapacityType(), now.GetCapacityType()),
		},
	}
}

// publishInstances tells the world how the latest listing differs from it.
func (c *Core) publishInstances(fresh bool) {
	// The world does not yet hold this step's other events, which may be about the same instances.
	if !c.listedFresh || len(c.out.Events) > 0 {
		return
	}
	c.listedFresh = false
	var ends []*pb.InstanceEnd
	for _, seen := range world.Sorted(c.listed) {
		id := seen.instance.GetId()
		known := c.world.Instances[id]
		switch {
		case seen.terminated && c.world.Ended[id] == nil && (known != nil || c.world.NodeOf(id) != nil):
			ends = append(ends, &pb.InstanceEnd{InstanceId: id, Message: cmp.Or(seen.reason, "EC2 lists it as terminated")})
		case c.worthTelling(seen):
			if instance := c.complete(seen.instance); !proto.Equal(instance, known.GetInstance()) {
				c.publish(0, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: instance}})
			}
		}
	}
	// Absence does not prove death, and only a fresh world can say that no node is Ready.
	for _, id := range slices.Sorted(maps.Keys(c.presence)) {
		since := c.presence[id].absentSince
		if fresh && !since.IsZero() && c.listedAt.Sub(since) >= c.AbsentAfter && c.world.Instances[id] != nil && !c.world.NodeOf(id).GetReady() {
			ends = append(ends, &pb.InstanceEnd{InstanceId: id, Message: fmt.Sprintf("EC2 has not listed it for %s", c.AbsentAfter)})
		}
	}
	for _, end := range ends {
		c.publish(0, &pb.Event{Body: &pb.Event_InstanceTerminated{InstanceTerminated: end}})
	}
}

// terminate ends the instances that are drained, or retired with no node to drain.
func (c *Core) terminate() {
	maps.DeleteFunc(c.terminations, func(id string, _ *termination) bool { return c.world.Instances[id] == nil })
	var doomed []string
	for id, state := range c.world.Instances {
		if (state.GetDrained() || state.GetRetirement() != nil && c.world.NodeOf(id) == nil) && c.stillOurs(id, state) {
			doomed = append(doomed, id)
		}
	}
	slices.Sort(doomed)
	var batch []string
	for _, id := range doomed {
		if c.terminations[id] == nil {
			c.terminations[id] = &termination{}
		}
		j := c.terminations[id]
		if !c.ready(&j.job) || !c.holds(c.terminated, 1) {
			continue
		}
		c.terminated.ReserveN(c.now, 1)
		j.running = true
		if j.alone {
			c.perform(&terminateInstances{ids: []string{id}})
		} else {
			batch = append(batch, id)
		}
	}
	if len(batch) > 0 {
		c.perform(&terminateInstances{ids: batch})
	}
}

// stillOurs is false for an instance that may have lost its tag. A new one is simply not listed yet.
func (c *Core) stillOurs(id string, state *pb.InstanceState) bool {
	if _, listed := c.listed[id]; listed {
		return true
	}
	p := c.presence[id]
	return (p == nil || !p.seen) && c.now.Sub(state.GetSince().AsTime()) < c.AbsentAfter
}

type terminateInstances struct {
	ids []string
	outcome
}

func (t *terminateInstances) finish(c *Core) {
	for _, id := range t.ids {
		state, j := c.world.Instances[id], c.terminations[id]
		switch {
		case state == nil || j == nil:
		case t.fault != nil:
			c.retry(&j.job)
			j.alone = j.alone || !t.fault.Passing
		default:
			c.publish(state.GetRetirementSequence(), &pb.Event{Body: &pb.Event_InstanceTerminated{
				InstanceTerminated: &pb.InstanceEnd{InstanceId: id, Message: "terminated by Joiner"},
			}})
		}
	}
}
