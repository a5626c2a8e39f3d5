package actors

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Schedule has kube-scheduler bind the pods that are waiting.
func Schedule(c *Cluster) {
	view := snapshot.New(c.World)
	// A displaced pod waits too, but is still bound.
	pods := slices.DeleteFunc(view.Waiting(), func(pod fit.Pod) bool { return pod.GetSpec().GetSchedulerName() != "" || pod.GetNodeName() != "" })
	for i, name := range Choose(view, pods, func(int) int { return 0 }) {
		if name != "" {
			c.start(pods[i].Pod, name)
		}
	}
}

// Choose plays kube-scheduler, without preemption. It returns the name of a node for each pod in turn, or "".
// Tie picks one of n nodes that have the same score.
func Choose(s *snapshot.Snapshot, pods []fit.Pod, tie func(n int) int) []string {
	if len(pods) == 0 {
		return nil
	}
	all := s.Registered()
	topology := fit.NewTopology(s.Namespaces(), pods, all)
	k := &kubeScheduler{world: s.World, tally: topology.Tally(all), replicas: map[string]*replicas{}}
	names := make([]string, len(pods))
	// Until another pod is placed, a replica of one that fitted nowhere fits nowhere either.
	unschedulable := map[*pb.PodSpec]bool{}
	var fitting []*fit.Node
	for i, pod := range pods {
		if unschedulable[pod.GetSpec()] && len(pod.GetClaims()) == 0 {
			continue
		}
		subject := topology.Subject(pod)
		fitting = fitting[:0]
		for _, n := range all {
			if n.Check(pod).OK() && k.tally.On(n).Check(subject).OK() {
				fitting = append(fitting, n)
			}
		}
		if len(fitting) == 0 {
			unschedulable[pod.GetSpec()] = true
			continue
		}
		siblings := func(n *fit.Node) (int, int) {
			return k.replicasOf(pod).onNode[n.Name], k.replicasOf(pod).inZone[n.Zone]
		}
		best := k.tally.Favourites(pod, subject, siblings, fitting)
		n := best[tie(len(best))]
		k.replicasOf(pod).add(n.Name, n.Zone)
		n.Add(pod)
		k.tally.Add(subject, n)
		names[i] = n.Name
		if len(subject.Member) > 0 {
			clear(unschedulable)
		}
	}
	return names
}

// kubeScheduler is the working state of one call of Choose.
type kubeScheduler struct {
	world    *world.World
	tally    *fit.Tally
	replicas map[string]*replicas // by their controller's UID, filled as needed
}

// replicas counts one controller's pods.
type replicas struct{ onNode, inZone map[string]int }

func (r *replicas) add(node, zone string) {
	r.onNode[node]++
	r.inZone[zone]++
}

func (k *kubeScheduler) replicasOf(pod fit.Pod) *replicas {
	uid := pod.GetOwner().GetUid()
	if k.replicas[uid] == nil {
		r := &replicas{map[string]int{}, map[string]int{}}
		for _, info := range k.world.NodeInfos() {
			for i := range info.Pods {
				if other := &info.Pods[i]; other.Spec == pod.GetSpec() && other.Pod.GetOwner().GetUid() == uid && !other.Pod.GetDeleting() {
					r.add(info.Machine.Node.GetName(), info.Zone)
				}
			}
		}
		k.replicas[uid] = r
	}
	return k.replicas[uid]
}
