package kubelet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	storagehelper "k8s.io/component-helpers/storage/volume"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

var provisioners = []string{control.EBS, control.EFS, control.Local}

func awaitsVolume(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil &&
		slices.Contains(provisioners, claim.Annotations[storagehelper.AnnStorageProvisioner])
}

func awaitsDeletion(volume *corev1.PersistentVolume) bool {
	return volume.Status.Phase == corev1.VolumeReleased && volume.DeletionTimestamp == nil &&
		volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete &&
		slices.Contains(provisioners, volume.Annotations[storagehelper.AnnDynamicallyProvisioned])
}

func (s *storage) provision(ctx context.Context, name cache.ObjectName) error {
	claim, err := s.claims.PersistentVolumeClaims(name.Namespace).Get(name.Name)
	if err != nil || !awaitsVolume(claim) {
		return ignoreNotFound(err)
	}
	class, err := s.client.StorageV1().StorageClasses().Get(ctx, storagehelper.GetPersistentVolumeClaimClass(claim), metav1.GetOptions{})
	if err != nil {
		return err
	}
	var node *corev1.Node
	if selected := claim.Annotations[storagehelper.AnnSelectedNode]; selected != "" {
		if node, err = s.client.CoreV1().Nodes().Get(ctx, selected, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			claim = claim.DeepCopy()
			delete(claim.Annotations, storagehelper.AnnSelectedNode) // kube-scheduler then picks another.
			_, err = s.client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
			return err
		} else if err != nil {
			return err
		}
	} else if mode := class.VolumeBindingMode; mode != nil && *mode == storagev1.VolumeBindingWaitForFirstConsumer {
		return nil
	}
	volume, err := newVolume(claim, class, node)
	if err == nil {
		_, err = s.client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
	}
	return err
}

// newVolume makes a claim's volume. The node is the one that kube-scheduler picked, or nil if the class does not wait for that.
func newVolume(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, node *corev1.Node) (*corev1.PersistentVolume, error) {
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: "pvc-" + string(claim.UID), Annotations: map[string]string{storagehelper.AnnDynamicallyProvisioned: class.Provisioner},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *cmp.Or(class.ReclaimPolicy, new(corev1.PersistentVolumeReclaimDelete)),
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
		},
	}
	sum := sha256.Sum256([]byte(claim.UID))
	switch spec := &volume.Spec; class.Provisioner {
	case control.EBS:
		spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: control.EBS, VolumeHandle: fmt.Sprintf("vol-0%x", sum[:8])}
		zone := firstAllowedZone(class)
		if node != nil {
			zone = node.Labels[corev1.LabelTopologyZone]
		}
		if zone == "" {
			return nil, fmt.Errorf("node %s has no zone yet", node.GetName())
		}
		spec.NodeAffinity = tiedTo(corev1.LabelTopologyZone, zone)
	case control.EFS:
		spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: control.EFS, VolumeHandle: fmt.Sprintf("fs-0%x", sum[:8])}
	default:
		if node == nil {
			return nil, errors.New("a class of local volumes needs volumeBindingMode: WaitForFirstConsumer")
		}
		spec.Local = &corev1.LocalVolumeSource{Path: "/mnt/" + volume.Name}
		spec.NodeAffinity = tiedTo(corev1.LabelHostname, node.Labels[corev1.LabelHostname])
	}
	return volume, nil
}

func firstAllowedZone(class *storagev1.StorageClass) string {
	for _, term := range class.AllowedTopologies {
		for _, allowed := range term.MatchLabelExpressions {
			if (allowed.Key == corev1.LabelTopologyZone || allowed.Key == labelEBSZone) && len(allowed.Values) > 0 {
				return allowed.Values[0]
			}
		}
	}
	return cloud.Region + "a"
}

func tiedTo(key, value string) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
	}}}}
}
