package judge

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
)

// driverEBS makes volumes that stay in one zone. Any other driver's are taken to reach every node.
const driverEBS = "ebs.csi.aws.com"

// provision binds a placed pod's unbound claims, as their provisioner does before the pod is bound.
func (s *scheduler) provision(pod *corev1.Pod, node *corev1.Node) error {
	claims, volumes := s.informers.Core().V1().PersistentVolumeClaims(), s.informers.Core().V1().PersistentVolumes()
	for i := range pod.Spec.Volumes {
		source := pod.Spec.Volumes[i].PersistentVolumeClaim // an ephemeral claim has no second pod to care
		if source == nil {
			continue
		}
		claim, err := claims.Lister().PersistentVolumeClaims(pod.Namespace).Get(source.ClaimName)
		if err != nil {
			return err
		}
		if claim.Spec.VolumeName != "" {
			continue
		}
		class, err := s.informers.Storage().V1().StorageClasses().Lister().Get(volume.GetPersistentVolumeClaimClass(claim))
		if err != nil {
			return err
		}
		made := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "made." + claim.Namespace + "." + claim.Name}}
		made.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: made.Name}
		if class.Provisioner == driverEBS {
			made.Spec.NodeAffinity = sameZone(node)
		}
		claim = claim.DeepCopy()
		claim.Spec.VolumeName, claim.Status.Phase = made.Name, corev1.ClaimBound
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		if err := errors.Join(volumes.Informer().GetStore().Add(made), claims.Informer().GetStore().Update(claim)); err != nil {
			return err
		}
	}
	return nil
}

func sameZone(node *corev1.Node) *corev1.VolumeNodeAffinity {
	key := corev1.LabelTopologyZone
	if node.Labels[key] == "" {
		key = corev1.LabelHostname
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[key]}}},
	}}}}
}
