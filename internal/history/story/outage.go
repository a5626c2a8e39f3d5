package story

import (
	"fmt"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Outage is a zone that has failed as a whole.
type Outage struct {
	Zone      string    `json:"zone"`
	Since     time.Time `json:"since"`
	Nodes     int       `json:"nodes"`
	DeadNodes int       `json:"deadNodes"`
	// Pods counts those on its dead nodes that get a successor once Kubernetes evicts them, and RefusedPods those of them that no node can be bought for.
	Pods        int `json:"pods"`
	RefusedPods int `json:"refusedPods"`
	// Text says all that in whole sentences.
	Text string `json:"text"`
}

func outages(w *world.World) []Outage {
	all := []Outage{}
	for _, logged := range world.Sorted(w.Outages) {
		o := Outage{Zone: logged.GetZone(), Since: model.Time(logged.GetSince()), Nodes: int(logged.GetNodes()), DeadNodes: int(logged.GetDeadNodes())}
		for state := range w.PodsInOutage(logged) {
			if state.GetPod().GetDeleting() {
				continue
			}
			o.Pods++
			if state.GetRefusal() != "" {
				o.RefusedPods++
			}
		}
		o.Text = fmt.Sprintf("Zone %s has had an outage since %s: %s. Nothing is launched or moved there.",
			model.Printable(o.Zone), clock(logged.GetSince()), deadShare(logged))
		if served := o.Pods - o.RefusedPods; served > 0 {
			o.Text += fmt.Sprintf(" Room is kept elsewhere for %s that Kubernetes has yet to evict.", model.Count(served, "pod"))
		}
		if o.RefusedPods > 0 {
			o.Text += fmt.Sprintf(" No node can be bought for %s.", model.Count(o.RefusedPods, "pod"))
		}
		all = append(all, o)
	}
	return all
}

func deadShare(outage *pb.Outage) string {
	return fmt.Sprintf("%d of its %d nodes are dead", outage.GetDeadNodes(), outage.GetNodes())
}

// describeOutage words the start, a change or the end of an outage. It returns "" for any other event.
func describeOutage(event *pb.Event) string {
	switch body := event.GetBody().(type) {
	case *pb.Event_OutageDeclared:
		outage := body.OutageDeclared
		text := fmt.Sprintf("zone %s has an outage, as %s: nothing is launched or moved there", outage.GetZone(), deadShare(outage))
		if len(outage.GetNodeNames()) > 0 {
			text += ", and its pods get room elsewhere"
		}
		return text
	case *pb.Event_OutageEnded:
		return because("the outage of zone "+body.OutageEnded.GetZone()+" is over", body.OutageEnded.GetMessage())
	default:
		return ""
	}
}

// displacement says why a pod that is bound needs another node.
func displacement(w *world.World, pod *pb.Pod) string {
	if m := w.NodeInfo(pod.GetNodeName()).Machine; !m.Interrupted() && w.InOutage(m) {
		return "which is dead in the outage of zone " + m.Zone()
	}
	return "which AWS is taking away"
}
