package watcher

import (
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// kind is a set of objects whose names are unique. Each comes after the kinds that it depends on.
type kind int

const (
	kindNodeClass kind = iota // Provisioners' classes too, as their names have a prefix
	kindNodePool
	kindProvisioner
	kindNamespace
	kindStorageClass
	kindVolume
	kindClaim
	kindDaemonSet
	kindAttachLimits
	kindPodBudget
	kindNode
	kindNodeClaim
	kindPod
)

func (k kind) deleted(d *pb.Deletion) *pb.Event {
	event := &pb.Event{}
	switch k {
	case kindNodeClass:
		event.Body = &pb.Event_NodeclassDeleted{NodeclassDeleted: d}
	case kindNodePool, kindProvisioner:
		event.Body = &pb.Event_PoolDeleted{PoolDeleted: d}
	case kindNamespace:
		event.Body = &pb.Event_NamespaceDeleted{NamespaceDeleted: d}
	case kindStorageClass:
		event.Body = &pb.Event_StorageclassDeleted{StorageclassDeleted: d}
	case kindVolume:
		event.Body = &pb.Event_VolumeDeleted{VolumeDeleted: d}
	case kindClaim:
		event.Body = &pb.Event_ClaimDeleted{ClaimDeleted: d}
	case kindDaemonSet:
		event.Body = &pb.Event_DaemonsetDeleted{DaemonsetDeleted: d}
	case kindAttachLimits:
		event.Body = &pb.Event_AttachlimitsDeleted{AttachlimitsDeleted: d}
	case kindPodBudget:
		event.Body = &pb.Event_PodbudgetDeleted{PodbudgetDeleted: d}
	case kindNode:
		event.Body = &pb.Event_NodeDeleted{NodeDeleted: d}
	case kindNodeClaim:
		event.Body = &pb.Event_NodeclaimDeleted{NodeclaimDeleted: d}
	case kindPod:
		event.Body = &pb.Event_PodDeleted{PodDeleted: d}
	}
	return event
}

func podObject(p *pb.Pod) object {
	if model.Pending(p) {
		return object{p.GetUid(), &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: p}}}
	}
	return object{p.GetUid(), &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: p}}}
}

func nodeObject(n *pb.Node) object {
	return object{n.GetUid(), &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: n}}}
}

func nodeClaimObject(c *pb.NodeClaim) object {
	if c == nil {
		return object{}
	}
	return object{c.GetUid(), &pb.Event{Body: &pb.Event_NodeclaimUpdated{NodeclaimUpdated: c}}}
}

func poolObject(p *pb.Pool) object {
	return object{p.GetUid(), &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: p}}}
}

func nodeClassObject(c *pb.NodeClass) object {
	if c == nil {
		return object{}
	}
	return object{c.GetUid(), &pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: c}}}
}

func daemonSetObject(d *pb.DaemonSet) object {
	return object{d.GetUid(), &pb.Event{Body: &pb.Event_DaemonsetUpdated{DaemonsetUpdated: d}}}
}

func namespaceObject(n *pb.Namespace) object {
	return object{n.GetUid(), &pb.Event{Body: &pb.Event_NamespaceUpdated{NamespaceUpdated: n}}}
}

func claimObject(c *pb.Claim) object {
	return object{c.GetUid(), &pb.Event{Body: &pb.Event_ClaimUpdated{ClaimUpdated: c}}}
}

func volumeObject(v *pb.Volume) object {
	return object{v.GetUid(), &pb.Event{Body: &pb.Event_VolumeUpdated{VolumeUpdated: v}}}
}

func storageClassObject(c *pb.StorageClass) object {
	return object{c.GetUid(), &pb.Event{Body: &pb.Event_StorageclassUpdated{StorageclassUpdated: c}}}
}

func attachLimitsObject(l *pb.AttachLimits) object {
	return object{l.GetUid(), &pb.Event{Body: &pb.Event_AttachlimitsUpdated{AttachlimitsUpdated: l}}}
}

func podBudgetObject(b *pb.PodBudget) object {
	return object{b.GetUid(), &pb.Event{Body: &pb.Event_PodbudgetUpdated{PodbudgetUpdated: b}}}
}
