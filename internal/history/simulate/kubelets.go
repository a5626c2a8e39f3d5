package simulate

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/history/actors"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// register has an instance that has booted join the cluster, with its DaemonSets' pods.
func register(c *cluster, id string) {
	m := c.world.Machine(id)
	if m.State == nil {
		return
	}
	if c.ec2.darkZones[m.State.GetInstance().GetOffering().GetZone()] {
		c.after(c.Boot, func() { register(c, id) })
		return
	}
	node := actors.NewNode(snapshot.New(c.world), m, c.now)
	addTaint(node, &pb.Taint{Key: model.TaintUnregistered, Effect: pb.Effect_EFFECT_NO_EXECUTE})
	c.publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}})
}

// startDaemons gives a node the DaemonSets' pods that it lacks.
func startDaemons(c *cluster, node *pb.Node) {
	s, residents := snapshot.New(c.world), podsOn(c.world, node.GetName())
	for _, daemon := range actors.Daemons(s, node, s.Template(c.world.MachineOfNode(node)).GetTaints()) {
		if slices.ContainsFunc(residents, func(p *pb.Pod) bool { return p.GetOwner().GetUid() == daemon.GetOwner().GetUid() }) {
			continue
		}
		daemon.Uid, daemon.Name = daemon.GetNamespace()+"/"+daemon.GetUid(), daemon.GetUid()
		daemon.Spec = c.world.DaemonSets[daemon.GetOwner().GetUid()].GetSpec()
		daemon.NodeName, daemon.Phase, daemon.Ready = node.GetName(), pb.Phase_PHASE_RUNNING, true
		c.putPod(daemon)
	}
}

// reconcileDaemons brings the pods on Joiner's open nodes in line with the DaemonSets that there are. It rolls none.
func reconcileDaemons(c *cluster) {
	for _, m := range c.world.Machines() {
		if m.Node == nil || m.Phase() != world.Open {
			continue
		}
		for _, resident := range podsOn(c.world, m.Node.GetName()) {
			if model.Daemon(resident) && c.world.DaemonSets[resident.GetOwner().GetUid()] == nil {
				deletePod(c, resident.GetUid())
			}
		}
		startDaemons(c, m.Node)
	}
}

// bind puts a pod on a node, whose kubelet starts it.
func bind(c *cluster, p *pod, nodeName string) {
	p.record.Node, p.record.Bound = nodeName, new(c.seconds())
	c.editPod(p.uid, func(pod *pb.Pod) {
		pod.NodeName, pod.NominatedNodeName, pod.Unschedulable, pod.Phase = nodeName, "", false, pb.Phase_PHASE_RUNNING
		pod.BoundAt, pod.StartedAt = c.stamp(), c.stamp()
	})
	runPod(c, p)
}

// runPod has a bound pod become Ready, and a Job's finish.
func runPod(c *cluster, p *pod) {
	c.after(c.PodStart, func() {
		if !cutOff(c, p) {
			setReady(c, p, true)
		}
	})
	if p.controller.runs == 0 {
		return
	}
	c.after(p.controller.runs, func() {
		if p.stopping() {
			return
		}
		scale(c, p.controller, 0)
		c.editPod(p.uid, func(pod *pb.Pod) { pod.Phase, pod.Ready = pb.Phase_PHASE_SUCCEEDED, false })
		end(c, p)
	})
}

func cutOff(c *cluster, p *pod) bool {
	return c.ec2.darkZones[c.world.NodeInfo(p.record.Node).Zone]
}

func setReady(c *cluster, p *pod, ready bool) {
	if p.stopping() || p.ready == ready {
		return
	}
	countReady(c, p, ready)
	c.editPod(p.uid, func(pod *pb.Pod) {
		pod.Ready, pod.ReadyAt, pod.UnreadyAt = ready, nil, c.stamp()
		if ready {
			pod.ReadyAt, pod.UnreadyAt = c.stamp(), nil
		}
	})
}

// stop deletes a pod, which ends once its kubelet has stopped it.
func stop(c *cluster, p *pod) {
	if p.stopping() {
		return
	}
	p.record.Stopped = new(c.seconds())
	if p.record.Bound == nil {
		end(c, p)
		return
	}
	countReady(c, p, false)
	c.editPod(p.uid, func(pod *pb.Pod) {
		pod.Deleting, pod.Ready, pod.GoneBy = true, false, timestamppb.New(c.now.Add(c.PodStop))
	})
	c.after(c.PodStop, func() {
		if !cutOff(c, p) {
			end(c, p)
		}
	})
}

// lose ends a pod whose instance has gone.
func lose(c *cluster, uid string) {
	p := c.workloads.pods[uid]
	if p == nil {
		deletePod(c, uid)
		return
	}
	if !p.stopping() {
		p.record.Lost, p.record.Stopped = true, new(c.seconds())
	}
	end(c, p)
}

// end removes a pod that takes no more room.
func end(c *cluster, p *pod) {
	if p.record.gone {
		return
	}
	p.record.Ended, p.record.gone = c.seconds(), true
	countReady(c, p, false)
	delete(c.workloads.pods, p.uid)
	deletePod(c, p.uid)
	retryUnschedulable(c)
}

func deletePod(c *cluster, uid string) {
	if pod := c.world.Pods[uid].GetPod(); pod != nil {
		c.publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: uid, Namespace: pod.GetNamespace(), Name: pod.GetName()}}})
	}
}
