package kubelet

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/component-helpers/storage/ephemeral"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

const (
	storageWorkers = 4
	labelEBSZone   = "topology.ebs.csi.aws.com/zone"
	// attacherFinalizer keeps a VolumeAttachment until its volume is detached.
	attacherFinalizer = "external-attacher/ebs-csi-aws-com"
)

// storage plays the CSI drivers' controllers. The real kube-controller-manager does the rest: it binds
// claims, asks for each attach and detach with a VolumeAttachment, and writes a Node's volumesAttached.
type storage struct {
	settings Settings
	client   kubernetes.Interface
	claims   corelisters.PersistentVolumeClaimLister
	volumes  corelisters.PersistentVolumeLister
	queue    workqueue.TypedRateLimitingInterface[chore]
}

type chore struct {
	verb verb
	cache.ObjectName
}

type verb int

const (
	installDriver verb = iota
	provision
	deleteVolume
	attach
	detach
)

func newStorage(client kubernetes.Interface, all informers.SharedInformerFactory, settings Settings) *storage {
	return &storage{
		settings: settings, client: client, queue: newQueue[chore](settings),
		claims: all.Core().V1().PersistentVolumeClaims().Lister(), volumes: all.Core().V1().PersistentVolumes().Lister(),
	}
}

func (s *storage) watch(all informers.SharedInformerFactory) error {
	for _, driver := range []string{control.EBS, control.EFS} {
		s.queue.Add(chore{installDriver, cache.ObjectName{Name: driver}})
	}
	return errors.Join(
		handle(all.Core().V1().PersistentVolumeClaims().Informer(), func(_, claim *corev1.PersistentVolumeClaim) {
			if claim != nil && awaitsVolume(claim) {
				s.queue.Add(chore{provision, cache.MetaObjectToName(claim)})
			}
		}),
		handle(all.Core().V1().PersistentVolumes().Informer(), func(_, volume *corev1.PersistentVolume) {
			if volume != nil && awaitsDeletion(volume) {
				s.queue.Add(chore{deleteVolume, cache.MetaObjectToName(volume)})
			}
		}),
		handle(all.Storage().V1().VolumeAttachments().Informer(), func(_, a *storagev1.VolumeAttachment) {
			switch {
			case a == nil || a.Spec.Attacher != control.EBS:
			case a.DeletionTimestamp != nil:
				s.queue.AddAfter(chore{detach, cache.MetaObjectToName(a)}, s.settings.DetachTime)
			case !a.Status.Attached:
				s.queue.AddAfter(chore{attach, cache.MetaObjectToName(a)}, s.settings.AttachTime)
			}
		}),
	)
}

func (s *storage) sync(ctx context.Context, c chore) (err error) {
	switch c.verb {
	case installDriver:
		_, err = s.client.StorageV1().CSIDrivers().Create(ctx, &storagev1.CSIDriver{
			ObjectMeta: metav1.ObjectMeta{Name: c.Name}, Spec: storagev1.CSIDriverSpec{AttachRequired: new(c.Name == control.EBS)},
		}, metav1.CreateOptions{})
	case provision:
		err = s.provision(ctx, c.ObjectName)
	case deleteVolume:
		err = ignoreNotFound(s.client.CoreV1().PersistentVolumes().Delete(ctx, c.Name, metav1.DeleteOptions{}))
	case attach:
		err = ignoreNotFound(s.attach(ctx, c.Name))
	case detach:
		err = ignoreNotFound(s.detach(ctx, c.Name))
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (s *storage) attach(ctx context.Context, name string) error {
	attachments := s.client.StorageV1().VolumeAttachments()
	a, err := attachments.Get(ctx, name, metav1.GetOptions{})
	if err != nil || a.DeletionTimestamp != nil || a.Status.Attached {
		return err
	}
	if !slices.Contains(a.Finalizers, attacherFinalizer) {
		a.Finalizers = append(a.Finalizers, attacherFinalizer)
		if a, err = attachments.Update(ctx, a, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	a.Status.Attached = true
	_, err = attachments.UpdateStatus(ctx, a, metav1.UpdateOptions{})
	return err
}

func (s *storage) detach(ctx context.Context, name string) error {
	attachments := s.client.StorageV1().VolumeAttachments()
	a, err := attachments.Get(ctx, name, metav1.GetOptions{})
	if err != nil || a.DeletionTimestamp == nil {
		return err
	}
	a.Finalizers = slices.DeleteFunc(a.Finalizers, func(f string) bool { return f == attacherFinalizer })
	_, err = attachments.Update(ctx, a, metav1.UpdateOptions{})
	return err
}

// attachable returns a pod's EBS volumes, as a Node's status names them, once all its claims are bound.
func (s *storage) attachable(pod *corev1.Pod) (names []corev1.UniqueVolumeName, bound bool) {
	for _, source := range pod.Spec.Volumes {
		var name string
		switch {
		case source.PersistentVolumeClaim != nil:
			name = source.PersistentVolumeClaim.ClaimName
		case source.Ephemeral != nil:
			name = ephemeral.VolumeClaimName(pod, &source)
		default:
			continue
		}
		claim, err := s.claims.PersistentVolumeClaims(pod.Namespace).Get(name)
		if err != nil {
			return nil, false
		}
		volume, err := s.volumes.Get(claim.Spec.VolumeName)
		if err != nil {
			return nil, false
		}
		if csi := volume.Spec.CSI; csi != nil && csi.Driver == control.EBS {
			names = append(names, corev1.UniqueVolumeName("kubernetes.io/csi/"+csi.Driver+"^"+csi.VolumeHandle))
		}
	}
	return names, true
}

// registerDrivers does what the CSI drivers' node plugins have a kubelet do when they start.
func (k *kubelets) registerDrivers(ctx context.Context, self *kubelet, i cloud.Instance) error {
	if err := k.editNode(ctx, self, func(node *corev1.Node) { node.Labels[labelEBSZone] = i.Subnet.Zone.Name }); err != nil {
		return err
	}
	slots := int32(26) // Most Nitro types have 28, of which the root disk and the first interface take two.
	if i.Type.Hypervisor == "xen" {
		slots = 39
	}
	csiNodes := k.client.StorageV1().CSINodes()
	_, err := csiNodes.Create(ctx, &storagev1.CSINode{
		ObjectMeta: self.ownedByNode(),
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
			{
				Name: control.EBS, NodeID: i.ID, TopologyKeys: []string{labelEBSZone, corev1.LabelTopologyZone},
				Allocatable: &storagev1.VolumeNodeResources{Count: &slots},
			},
			{Name: control.EFS, NodeID: i.ID},
		}},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		// One of an earlier Node with this name is about to be collected, and then a retry works.
		if existing, getErr := csiNodes.Get(ctx, self.nodeName, metav1.GetOptions{}); getErr == nil &&
			slices.ContainsFunc(existing.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == self.nodeUID }) {
			return nil
		}
	}
	return err
}
