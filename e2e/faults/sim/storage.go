package sim

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

// The storage classes. Both wait for a pod's node before they make its volume.
const (
	ebs   = "ebs"
	local = "local"
)

// A claim belongs to one pod name of a StatefulSet, and outlives the pods.
type claim struct {
	*corev1.PersistentVolumeClaim
	class string
	// selected is the node that kube-scheduler has picked for its volume.
	selected *node
	volume   *corev1.PersistentVolume
	// attached is the node that has an EBS volume, and moving says that it is being attached or detached.
	attached *node
	moving   bool
	// evictedIn is the steward's term that last evicted a running pod with it.
	evictedIn *term
}

func (k *cluster) addStorageClass(name string) {
	k.apply(&storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: name, UID: types.UID("class-" + name)},
		Provisioner: map[string]string{ebs: control.EBS, local: control.Local}[name], VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	k.hasEBS = k.hasEBS || name == ebs
}

func (k *cluster) newClaim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, UID: types.UID(k.newID("claim"))}}
}

// newVolume returns a volume for a claim, and the claim once it is bound to it.
func (k *cluster) newVolume(c *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, *corev1.PersistentVolumeClaim) {
	name, bound := k.newID("volume"), new(*c)
	bound.Spec.VolumeName, bound.Status.Phase = name, corev1.ClaimBound
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec:       corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Namespace: c.Namespace, Name: c.Name, UID: c.UID}},
	}, bound
}

func mounting(claim string) []corev1.Volume {
	return []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}}
}

// addSharedClaim adds an EFS claim, which every node can mount without attaching it.
func (k *cluster) addSharedClaim() []corev1.Volume {
	volume, bound := k.newVolume(k.newClaim("shared"))
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: control.EFS, VolumeHandle: "fs-1"}
	k.apply(volume)
	k.apply(bound)
	return mounting(bound.Name)
}

func (k *cluster) claimOf(podName string) *claim {
	return first(k.claims, func(c *claim) bool { return c.Name == "data-"+podName })
}

func (k *cluster) claimFor(set *podSet, podName string) *claim {
	c := k.claimOf(podName)
	if c == nil {
		c = &claim{PersistentVolumeClaim: k.newClaim("data-" + podName), class: set.class}
		c.Spec.StorageClassName = &set.class
		k.claims = append(k.claims, c)
		k.apply(c.PersistentVolumeClaim)
	}
	return c
}

// excludes says why a pod with the claim cannot run on a node, or "". A nil claim excludes none.
func (c *claim) excludes(n *node) string {
	switch {
	case c == nil || c.selected == nil || c.selected == n:
	case c.volume == nil || c.class == local:
		return "its volume is for " + c.selected.Name
	case c.selected.machine.zone() != n.zone():
		return "its volume is in " + c.selected.machine.zone()
	}
	return ""
}

func (c *claim) selectNode(n *node) {
	c.PersistentVolumeClaim = new(*c.PersistentVolumeClaim)
	if c.selected, c.Annotations = n, nil; n != nil {
		c.Annotations = map[string]string{"volume.kubernetes.io/selected-node": n.Name}
	}
}

// provision is kube-scheduler's choice of a node for a claim, and the provisioner's answer.
func (k *cluster) provision(c *claim, n *node) {
	if c == nil || c.selected != nil {
		return
	}
	c.selectNode(n)
	k.apply(c.PersistentVolumeClaim)
	k.after(k.between(time.Second, 8*time.Second), func() {
		switch {
		case !slices.Contains(k.claims, c):
			return
		case n.gone:
			c.selectNode(nil)
		default:
			c.volume, c.PersistentVolumeClaim = k.newVolume(c.PersistentVolumeClaim)
			term, spec := having(corev1.LabelHostname, n.Name), &c.volume.Spec
			if c.class == ebs {
				term, spec.CSI = having(corev1.LabelTopologyZone, n.machine.zone()), &corev1.CSIPersistentVolumeSource{Driver: control.EBS, VolumeHandle: "vol-" + c.volume.Name}
			} else {
				spec.Local = &corev1.LocalVolumeSource{Path: "/mnt/data"}
			}
			spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
			k.count(c.class + " volume made")
			k.note("Kubernetes", "makes the %s volume of claim %s, for %s", c.class, c.Name, n.Name)
			k.apply(c.volume)
		}
		k.apply(c.PersistentVolumeClaim)
	})
}

// moveVolumes is the attach and detach controller, and one that clears up after the nodes of local volumes.
func (k *cluster) moveVolumes() {
	for _, c := range slices.Clone(k.claims) {
		user := first(k.pods, func(p *pod) bool { return p.claim == c && !p.finished() })
		var wanted *node
		if user != nil {
			wanted = k.nodeNamed(user.Spec.NodeName)
		}
		switch {
		case c.volume == nil || c.moving:
		case c.class == local && c.selected.gone:
			k.count("local volume lost")
			if k.deleteClaim(c); user != nil {
				k.removePod(user)
			}
		case c.class == ebs && c.attached != nil && c.attached != wanted:
			k.detach(c)
		case c.class == ebs && c.attached == nil && wanted != nil:
			k.attach(c, wanted)
		}
	}
}

func (k *cluster) attach(c *claim, n *node) {
	c.moving = true
	k.after(k.between(time.Second, 8*time.Second), func() {
		k.note("Kubernetes", "attaches the volume of claim %s to %s", c.Name, n.Name)
		c.moving, c.attached = false, n
		k.editNode(n, func(n *corev1.Node) {
			n.Status.VolumesAttached = append(slices.Clip(n.Status.VolumesAttached), corev1.AttachedVolume{Name: c.uniqueName()})
		})
		k.reconcileSoon()
	})
}

// detach takes the volume off the Node once it is unmounted. Only its VolumeAttachment shows the detach that follows.
func (k *cluster) detach(c *claim) {
	n, unmounted := c.attached, k.between(100*time.Millisecond, 3*time.Second)
	c.moving = true
	k.after(unmounted, func() {
		k.editNode(n, func(n *corev1.Node) {
			n.Status.VolumesAttached = where(n.Status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name != c.uniqueName() })
		})
	})
	k.after(unmounted+k.between(2*time.Second, 25*time.Second), func() {
		k.count("volume detached")
		k.note("Kubernetes", "has detached the volume of claim %s from %s", c.Name, n.Name)
		c.moving, c.attached = false, nil
		k.reconcileSoon()
	})
}

func (c *claim) uniqueName() corev1.UniqueVolumeName {
	return corev1.UniqueVolumeName("kubernetes.io/csi/" + control.EBS + "^" + c.volume.Spec.CSI.VolumeHandle)
}

// hasAttachment reports whether there is a VolumeAttachment of a name.
func (k *cluster) hasAttachment(name string) bool {
	return slices.ContainsFunc(k.claims, func(c *claim) bool {
		return c.attached != nil && name == fmt.Sprintf("csi-%x", sha256.Sum256([]byte(c.volume.Spec.CSI.VolumeHandle+control.EBS+c.attached.Name)))
	})
}

// dropUnusedClaim has a user delete the local claim of a pod that was scaled away, after the storm. Its node may then go.
func (k *cluster) dropUnusedClaim(podName string) {
	if c := k.claimOf(podName); c != nil && c.class == local && k.now.After(start.Add(storm+longestFault)) {
		k.deleteClaim(c)
	}
}

func (k *cluster) deleteClaim(c *claim) {
	k.note("user", "deletes claim %s", c.Name)
	k.claims = where(k.claims, func(other *claim) bool { return other != c })
	if k.erase(c.PersistentVolumeClaim); c.volume != nil {
		k.erase(c.volume)
	}
}

// holdsData reports whether a node has the local volume of a claim.
func (k *cluster) holdsData(n *node) bool {
	return slices.ContainsFunc(k.claims, func(c *claim) bool { return c.class == local && c.selected == n })
}

// addCSINode is the EBS driver's registration on a node.
func (k *cluster) addCSINode(n *node) {
	if k.hasEBS && !n.gone {
		n.csiNode = &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: n.Name, UID: "csi-" + n.UID},
			Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
				{Name: control.EBS, NodeID: n.machine.ID, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(25))}},
			}},
		}
		k.apply(n.csiNode)
	}
}
