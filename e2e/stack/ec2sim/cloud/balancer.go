package cloud

import (
	"errors"
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

// requestInterval is the time between two requests to one target.
const requestInterval = 100 * time.Millisecond

// A balancer knows its targets before it is started, so that it starts with every Node that there is.
type balancer struct {
	control.LoadBalancer
	next           time.Time // of the next requests; zero until it is started
	requests, lost int
	targets        map[string]*target // by instance ID
}

type target struct {
	deregisteredAt time.Time // zero while it is registered
	requests, lost int
}

// StartLoadBalancer starts a load balancer, in place of any earlier one.
func (c *Cloud) StartLoadBalancer(now time.Time, b control.LoadBalancer) error {
	if b.DeregistrationDelay < 0 || b.UnhealthyAfter < 0 {
		return errors.New("deregistrationDelay and unhealthyAfter cannot be negative")
	}
	targets := map[string]*target{}
	for id, t := range c.balancer.targets {
		if t.deregisteredAt.IsZero() {
			targets[id] = &target{}
		}
	}
	c.balancer = balancer{LoadBalancer: b, next: now, targets: targets}
	return nil
}

// RegisterTarget has the load balancer send requests to an instance.
func (c *Cloud) RegisterTarget(id string) {
	if t := c.balancer.targets[id]; t != nil {
		t.deregisteredAt = time.Time{}
	} else if c.instances[id] != nil {
		c.balancer.targets[id] = &target{}
	}
}

// DeregisterTarget starts an instance's deregistration delay, unless that has begun already.
func (c *Cloud) DeregisterTarget(now time.Time, id string) {
	if t := c.balancer.targets[id]; t != nil && t.deregisteredAt.IsZero() {
		t.deregisteredAt = now
	}
}

// sendRequests sends those that are due. It must run before each change to a target, an instance or a zone.
func (c *Cloud) sendRequests(now time.Time) {
	for b := &c.balancer; !b.next.IsZero() && b.next.Before(now); b.next = b.next.Add(requestInterval) {
		for id, t := range b.targets {
			inService, dead := c.targetState(b.next, id)
			if inService {
				b.requests++
				t.requests++
			}
			if inService && dead {
				b.lost++
				t.lost++
			}
		}
	}
}

func (c *Cloud) targetState(at time.Time, id string) (inService, dead bool) {
	b, i := &c.balancer, c.instances[id]
	past := func(since time.Time, wait control.Duration) bool {
		return !since.IsZero() && !at.Before(since.Add(time.Duration(wait)))
	}
	deadFor := func(wait control.Duration) bool {
		return past(c.stopsAt(i), wait) || past(c.dark[i.Subnet.Zone.Name].since, wait)
	}
	unhealthy := b.UnhealthyAfter > 0 && deadFor(b.UnhealthyAfter)
	return !unhealthy && !past(b.targets[id].deregisteredAt, b.DeregistrationDelay), deadFor(0)
}

// Traffic reports what the load balancer has sent. It has no targets until it is started.
func (c *Cloud) Traffic(now time.Time) control.Traffic {
	c.sendRequests(now)
	b := &c.balancer
	traffic := control.Traffic{Requests: b.requests, Lost: b.lost, Targets: []control.Target{}}
	if b.next.IsZero() {
		return traffic
	}
	for _, id := range slices.Sorted(maps.Keys(b.targets)) {
		inService, _ := c.targetState(now, id)
		traffic.Targets = append(traffic.Targets, control.Target{
			InstanceID: id, NodeName: c.instances[id].PrivateDNSName(), InService: inService,
			Requests: b.targets[id].requests, Lost: b.targets[id].lost,
		})
	}
	return traffic
}
