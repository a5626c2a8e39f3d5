package promises

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A claim is a bound PersistentVolumeClaim whose data is meant to outlive its pod.
type claim struct {
	volume  string
	boundAt time.Time
}

func (j *Judge) sawClaim(now time.Time, object *corev1.PersistentVolumeClaim, exists bool) {
	name := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
	ephemeral := slices.ContainsFunc(object.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "Pod" })
	switch {
	case !exists || object.DeletionTimestamp != nil || ephemeral || object.Spec.VolumeName == "":
		delete(j.claims, name)
	case j.claims[name] == nil:
		j.claims[name] = &claim{object.Spec.VolumeName, now}
	}
}

func (j *Judge) sawVolume(object *corev1.PersistentVolume, exists bool) {
	j.volumes = slices.DeleteFunc(j.volumes, func(v *corev1.PersistentVolume) bool { return v.Name == object.Name })
	if exists {
		j.volumes = append(j.volumes, object)
	}
}

// checkVolumes checks promise 5 for an instance that Joiner terminated.
func (j *Judge) checkVolumes(act Act, in *instance) (found []Breach) {
	if in.excused {
		return nil
	}
	for _, volume := range j.tiedTo(in, act.Knew) {
		j.judged[Irreplaceable] = true
		found = append(found, breach(Irreplaceable, "Joiner terminated %s, which held volume %s of claim %s", in.id, volume.Name, volume.Spec.ClaimRef.Name))
	}
	return found
}

// tiedTo returns the volumes that only this instance can reach, and whose claims were bound by a time.
func (j *Judge) tiedTo(in *instance, by time.Time) []*corev1.PersistentVolume {
	return where(j.volumes, func(volume *corev1.PersistentVolume) bool {
		ref := volume.Spec.ClaimRef
		if ref == nil || in.node == nil || !tied(volume, in) {
			return false
		}
		c := j.claims[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}]
		return c != nil && c.volume == volume.Name && !c.boundAt.After(by)
	})
}

// tied reports whether every term of a volume's node affinity names this instance and no other.
// Drivers use keys of their own, so only the value tells.
func tied(volume *corev1.PersistentVolume, in *instance) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return false
	}
	names := []string{in.id, in.node.Name, in.node.Labels[corev1.LabelHostname]}
	namesIt := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 && slices.Contains(names, r.Values[0])
	}
	for _, term := range affinity.Required.NodeSelectorTerms {
		if !slices.ContainsFunc(term.MatchExpressions, namesIt) && !slices.ContainsFunc(term.MatchFields, namesIt) {
			return false
		}
	}
	return len(affinity.Required.NodeSelectorTerms) > 0
}
