package differential

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/model"
)

const driverEFS = "efs.csi.aws.com"

func (g *generator) storageClasses() {
	class := func(name, driver string, mode storagev1.VolumeBindingMode) *storagev1.StorageClass {
		class := &storagev1.StorageClass{
			TypeMeta: kind("storage.k8s.io/v1", "StorageClass"), ObjectMeta: metav1.ObjectMeta{Name: name},
			Provisioner: driver, VolumeBindingMode: &mode,
		}
		g.add(class)
		return class
	}
	class("ebs", model.DriverEBS, storagev1.VolumeBindingWaitForFirstConsumer)
	class("efs", driverEFS, storagev1.VolumeBindingWaitForFirstConsumer)
	class("immediate", model.DriverEBS, storagev1.VolumeBindingImmediate)
	zonal := class("zonal", model.DriverEBS, storagev1.VolumeBindingWaitForFirstConsumer)
	for range one(g, 1, 1, 2) {
		zonal.AllowedTopologies = append(zonal.AllowedTopologies, corev1.TopologySelectorTerm{
			MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{
				{Key: one(g, model.LabelZone, model.LabelEBSZone), Values: some(g, 2, zones...)},
			},
		})
	}
}

// volumes chooses a workload's volumes, and returns what gives them to each replica.
func (g *generator) volumes(name string, template *corev1.Pod) func(*corev1.Pod) {
	if g.rule(8) {
		g.mount(template, g.sharedClaim(template.Namespace, name))
	}
	if !g.rule(25) {
		return func(*corev1.Pod) {}
	}
	count, bound, ephemeral, spec := one(g, 1, 1, 2, 3), g.chance(40), g.chance(40), g.claimSpec()
	return func(pod *corev1.Pod) {
		for i := range count {
			switch name := fmt.Sprintf("data-%d-%s", i, pod.Name); {
			case bound && i == 0:
				g.mount(pod, g.boundClaim(pod.Namespace, name))
			case ephemeral:
				pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("scratch-", i), VolumeSource: corev1.VolumeSource{
					Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: spec}},
				}})
			default:
				g.mount(pod, g.claim(pod.Namespace, name, spec).Name)
			}
		}
	}
}

// sharedClaim returns a claim for all the replicas: another pod's, a missing one, or a new one.
func (g *generator) sharedClaim(namespace, name string) string {
	others := slices.DeleteFunc(slices.Clone(g.claims), func(c *corev1.PersistentVolumeClaim) bool { return c.Namespace != namespace })
	switch {
	case len(others) > 0 && g.chance(40):
		return one(g, others...).Name
	case g.chance(15):
		return "missing"
	case g.chance(30):
		return g.claim(namespace, "shared-"+name, g.claimSpec()).Name
	default:
		return g.boundClaim(namespace, "shared-"+name)
	}
}

func (g *generator) mount(pod *corev1.Pod, claim string) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name:         fmt.Sprint("volume-", len(pod.Spec.Volumes)),
		VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
	})
}

func (g *generator) claimSpec() corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(one(g, "ebs", "ebs", "ebs", "ebs", "zonal", "zonal", "zonal", "efs", "immediate")),
		AccessModes:      []corev1.PersistentVolumeAccessMode{one(g, corev1.ReadWriteOnce, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: g.quantity("1Gi")}},
	}
}

func (g *generator) claim(namespace, name string, spec corev1.PersistentVolumeClaimSpec) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		TypeMeta: kind("v1", "PersistentVolumeClaim"), ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec,
	}
	g.add(claim)
	g.claims = append(g.claims, claim)
	return claim
}

func (g *generator) boundClaim(namespace, name string) string {
	claim := g.claim(namespace, name, g.claimSpec())
	claim.Spec.VolumeName, claim.Status.Phase = "pv-"+name, corev1.ClaimBound
	claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	volume := &corev1.PersistentVolume{
		TypeMeta: kind("v1", "PersistentVolume"), ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
			ClaimRef: &corev1.ObjectReference{Namespace: namespace, Name: name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: model.DriverEBS, VolumeHandle: "vol-" + name},
			},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}
	switch {
	case g.chance(15):
		volume.Spec.CSI.Driver = driverEFS
	case g.chance(35):
		volume.Labels = map[string]string{one(g, model.LabelZone, model.LabelBetaZone): strings.Join(some(g, 2, zones...), "__")}
	default:
		required := &corev1.NodeSelector{}
		for range one(g, 1, 1, 1, 2) {
			r := corev1.NodeSelectorRequirement{Key: one(g, model.LabelZone, model.LabelEBSZone), Operator: corev1.NodeSelectorOpIn, Values: some(g, 1, zones...)}
			if g.chance(10) {
				r = g.requirement(g.labelKey())
			}
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{r}})
		}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: required}
	}
	g.add(volume)
	return name
}
