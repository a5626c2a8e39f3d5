package simulate

import (
	"cmp"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Schedule plays kube-scheduler: each pod in turn goes to the open node that it prefers, and then to the emptiest.
func Schedule(c *Cluster) {
	view := snapshot.New(c.World)
	pods := slices.DeleteFunc(view.Waiting(), func(pod fit.Pod) bool { return pod.GetSpec().GetSchedulerName() != "" })
	if len(pods) == 0 {
		return
	}
	var all, open []*fit.Node
	for _, h := range view.Hosts() {
		if h.Machine.Node == nil {
			continue
		}
		all = append(all, h.Node)
		if !h.Machine.Node.GetCordoned() && !h.Going {
			open = append(open, h.Node)
		}
	}
	topology := fit.NewTopology(view.Namespaces(), pods, all)
	tally := topology.Tally(all)
	placed := map[*pb.Pod]string{}
	for _, pod := range pods {
		subject := topology.Subject(pod)
		fitting := slices.DeleteFunc(slices.Clone(open), func(n *fit.Node) bool { return !n.Check(pod).OK() || !tally.On(n).Check(subject).OK() })
		if len(fitting) > 0 {
			best := slices.MaxFunc(fitting, func(a, b *fit.Node) int {
				return cmp.Compare(score(pod, subject, tally.On(a)), score(pod, subject, tally.On(b)))
			})
			best.Add(pod)
			tally.Add(subject, best)
			placed[pod.Pod] = best.Name
		}
	}
	for _, pod := range pods {
		if name := placed[pod.Pod]; name != "" {
			c.start(pod.Pod, name)
		}
	}
}

// score weighs a preference above any difference in load.
func score(pod fit.Pod, subject fit.Subject, view fit.View) int64 {
	n := view.Node()
	score := -n.Requested.GetCpuMilli()*100/max(n.Allocatable.GetCpuMilli(), 1) - n.Requested.GetMemoryBytes()*100/max(n.Allocatable.GetMemoryBytes(), 1)
	for _, preferred := range pod.GetSpec().GetPreferredNodeTerms() {
		if n.MeetsTerm(preferred.GetTerm()) {
			score += 200 * int64(preferred.GetWeight())
		}
	}
	for _, g := range subject.PreferredAntiAffinity {
		score -= 200 * int64(view.Members(g))
	}
	return score
}
