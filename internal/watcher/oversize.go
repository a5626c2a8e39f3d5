package watcher

import (
	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/translate"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// maxEventBytes is under NATS' default limit of 1 MiB. Kubernetes stores larger objects than that.
const maxEventBytes = 900 << 10

// publishable reports whether an event can be stored. One that cannot would fail every sync,
// and so let any user who may create a pod stop the whole cluster from scaling.
func publishable(event *pb.Event) bool {
	data, err := proto.Marshal(event)
	return err == nil && len(data) <= maxEventBytes
}

// standIn returns what is published in place of an object that cannot be: enough for a pod to
// hold its room, and for a pod, pool or class to be told why. Other kinds have none.
func standIn(o object) object {
	problems := []*pb.Problem{{Field: "spec", Message: "is too large for Joiner to read, or holds text that is not UTF-8"}}
	pod := o.event.GetPodUpdated()
	if pod == nil {
		pod = o.event.GetPodUnschedulable()
	}
	switch pool, class := o.event.GetPoolUpdated(), o.event.GetNodeclassUpdated(); {
	case pod != nil:
		pod = proto.CloneOf(pod)
		var owner *pb.Owner
		if model.Overhead(pod) {
			owner = &pb.Owner{Kind: pod.GetOwner().GetKind()}
		}
		pod.Labels, pod.Claims, pod.Owner = nil, nil, owner
		pod.Spec = &pb.PodSpec{Requests: pod.GetSpec().GetRequests(), Priority: pod.GetSpec().GetPriority(), Unmodelled: problems}
		translate.SetHash(pod.GetSpec())
		o = podObject(pod)
	case pool != nil:
		o = poolObject(&pb.Pool{
			Uid: pool.GetUid(), Name: pool.GetName(), Kind: pool.GetKind(), Generation: pool.GetGeneration(),
			Deleting: pool.GetDeleting(), CreatedAt: pool.GetCreatedAt(), Problems: problems,
		})
	case class != nil:
		o = nodeClassObject(&pb.NodeClass{
			Uid: class.GetUid(), Name: class.GetName(), Generation: class.GetGeneration(), Deleting: class.GetDeleting(), Problems: problems,
		})
	}
	if !publishable(o.event) {
		return object{}
	}
	return o
}
