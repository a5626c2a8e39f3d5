package move

import (
	"cmp"
	"slices"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/provision"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// survey prepares one planner for the pods of all the free candidates, so that each trial need only provision.
func (s *search) survey() {
	hosts := s.Hosts()
	nodes := make(map[string]*fit.Node, len(hosts))
	for _, h := range hosts {
		nodes[h.Machine.ID()] = h.Node
	}
	var pods []fit.Pod
	owners := map[*pb.Pod]*candidate{}
	for _, c := range s.candidates {
		if !c.free {
			continue
		}
		c.evictions, c.price, c.guarded = countEvictions(s.World, c.Node.GetName()), priceOf(s.Checker, c.Machine), map[*pb.PodBudget]int{}
		for _, pod := range s.needingPlaces(c, nodes[c.ID()]) {
			pods, owners[pod.Pod] = append(pods, pod), c
		}
	}
	s.planner = provision.NewPlanner(s.Snapshot, s.Settings, s.Now, hosts, pods)
	for _, class := range s.planner.Classes {
		for _, pod := range class.Pods {
			c := owners[pod.Pod]
			delete(owners, pod.Pod)
			for _, budget := range s.PodBudgets().Covering(pod.Pod) {
				c.guarded[budget]++
			}
			c.pods = append(c.pods, provision.Pod{Pod: pod, Class: class, From: nodes[c.ID()]})
			c.scores = append(c.scores, s.planner.Score(class, nodes[c.ID()], s.Pool(c.Pool()).GetWeight()))
		}
	}
	for _, c := range owners { // The planner has put these pods off.
		c.free, c.stay = false, notYet(pendingPods)
	}
	s.hosts = s.lastingHosts()
}

// needingPlaces returns the pods of a candidate that would have successors, by UID.
func (s *search) needingPlaces(c *candidate, node *fit.Node) []fit.Pod {
	// A protected pod needs a place only if it will be forced out while its move lasts.
	grace := s.Grace(c.Machine, c.reason)
	forced := grace != nil && grace.AsDuration() <= s.Settings.GetMoveTimeout().AsDuration()
	pods := slices.DeleteFunc(slices.Clone(node.Pods()), func(pod fit.Pod) bool {
		return pod.GetNodeName() == "" || pod.GetOwner() == nil || model.Overhead(pod.Pod) || pod.GetDeleting() || !forced && model.Protected(pod.Pod, s.Now)
	})
	slices.SortFunc(pods, func(a, b fit.Pod) int { return cmp.Compare(a.GetUid(), b.GetUid()) })
	return pods
}

// lastingHosts returns the open, Ready nodes that will stay, without the room that other moves are counting on.
func (s *search) lastingHosts() []snapshot.Host {
	mustGo, seated := map[string]bool{}, SeatedRoom(s.World)
	for _, c := range s.candidates {
		mustGo[c.ID()] = disruption.Forceful(c.reason)
	}
	hosts := slices.DeleteFunc(slices.Clone(s.planner.Hosts), func(h snapshot.Host) bool {
		return !h.Machine.Node.GetReady() || h.Machine.Booting() || mustGo[h.Machine.ID()] || s.Replacing(h.Machine)
	})
	for i, h := range hosts {
		if room := seated[h.Name]; room != nil {
			hosts[i].Node = h.Clone()
			hosts[i].Reserve(room)
		}
	}
	return hosts
}

func priceOf(c *disruption.Checker, m world.Machine) int64 {
	return snapshot.InstancePrice(c.World, m.State) + c.Settings.GetNodeCostMicros()
}
