package consoletest

import (
	"fmt"
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// LongReason is why one node of Roll stays. It is too long for one line.
const LongReason = "PodDisruptionBudget search/index allows no eviction, so pod search/index-0 cannot be moved " +
	"until the other members of its StatefulSet are Ready again and the budget's status has caught up with them"

// Stay logs why some instances are not retired.
func (s *Script) Stay(rule, reason string, wanted pb.RetirementReason, ids ...string) {
	s.Add(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeStayed{NodeStayed: &pb.Stay{InstanceIds: ids, Rule: rule, Reason: reason, Wanted: wanted}}})
}

// Retire logs the retirement of an instance.
func (s *Script) Retire(id string, reason pb.RetirementReason, message string) {
	s.Add(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{
		InstanceId: id, Pool: s.pool, Reason: reason, Message: message,
	}}})
}

// Delete logs that pods are gone.
func (s *Script) Delete(pods ...*pb.Pod) {
	for _, pod := range pods {
		s.Add(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: pod.GetUid()}}})
	}
}

// Owned is Pending for the pods of a controller. A ReplicaSet's name must end in -abc.
func (s *Script) Owned(namespace, kind, owner string, cpuMilli int64, names ...string) []*pb.Pod {
	pods := s.Pending(cpuMilli, names...)
	for _, pod := range pods { // The script's message holds these same objects.
		pod.Namespace, pod.Owner = namespace, &pb.Owner{Kind: kind, Name: owner, Uid: owner}
		pod.Labels = map[string]string{model.LabelTemplateHash: "abc"}
	}
	return pods
}

// Roll logs a cluster in three zones, of whose six nodes five have drifted. The node node-0 has been replaced
// by node-6, which evicted two pods of the Deployment shop/web. The node node-1 is draining.
func (s *Script) Roll() {
	const drifted, message = pb.RetirementReason_RETIREMENT_REASON_DRIFTED, "its node class has a newer image"
	web := func() []*pb.Pod {
		return s.Owned("shop", "ReplicaSet", "web-abc", 1500, s.id("web-abc"), s.id("web-abc"))
	}
	launch := func(i int, pods []*pb.Pod) string {
		s.zone = fmt.Sprintf("us-west-2%c", 'a'+i%3)
		s.Wait(time.Minute)
		pods = slices.Concat(pods, s.Owned("kube-system", "DaemonSet", "aws-node", 100, s.id("aws-node")))
		return s.Node(fmt.Sprint("node-", i), []pb.CapacityType{Spot, OnDemand}[i%2], pods)
	}
	evicted := web()
	ids := []string{
		launch(0, evicted), launch(1, web()), launch(2, web()),
		launch(3, s.Owned("shop", "ReplicaSet", "payments-abc", 3500, "payments-abc-1")),
		launch(4, s.Owned("search", "StatefulSet", "index", 3000, "index-0")),
		launch(5, s.Owned("reports", "Job", "nightly-29500000", 3800, "nightly-29500000-1")),
	}
	s.Stay("budget", "the pool's budget allows no more disruptions now", drifted, ids[:4]...)
	s.Stay("pod-disruption-budget", LongReason, drifted, ids[4])
	s.Stay("needed", "its pods fit on no other node, and no cheaper node holds them", 0, ids[5])
	s.Retire(ids[0], drifted, message)
	s.Delete(evicted...)
	launch(6, web())
	s.Terminate(ids[0], "node-0")
	s.Retire(ids[1], drifted, message)
	s.Beat()
}
