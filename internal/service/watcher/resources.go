package watcher

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
)

// informAll sets up an informer for each resource that the watcher reads. It needs list and watch on these, and no more.
func (w *watcher) informAll() {
	core, storage := w.clients.Typed.CoreV1(), w.clients.Typed.StorageV1()
	inform(w, "pods", core.Pods(corev1.NamespaceAll), w.reducePod, w.setter(kindPod))
	inform(w, "nodes", core.Nodes(),
		func(n *corev1.Node) object { return nodeObject(translate.Node(n)) }, w.setter(kindNode))
	inform(w, "namespaces", core.Namespaces(),
		func(n *corev1.Namespace) object { return namespaceObject(translate.Namespace(n)) }, w.setter(kindNamespace))
	inform(w, "persistentvolumeclaims", core.PersistentVolumeClaims(corev1.NamespaceAll),
		func(c *corev1.PersistentVolumeClaim) object { return claimObject(translate.Claim(c)) }, w.setter(kindClaim))
	inform(w, "persistentvolumes", core.PersistentVolumes(),
		func(v *corev1.PersistentVolume) object { return volumeObject(translate.Volume(v)) }, w.setter(kindVolume))
	inform(w, "storageclasses", storage.StorageClasses(),
		func(c *storagev1.StorageClass) object { return storageClassObject(translate.StorageClass(c)) }, w.setter(kindStorageClass))
	inform(w, "csinodes", storage.CSINodes(),
		func(n *storagev1.CSINode) object { return attachLimitsObject(translate.AttachLimits(n)) }, w.setter(kindAttachLimits))
	inform(w, "poddisruptionbudgets", w.clients.Typed.PolicyV1().PodDisruptionBudgets(corev1.NamespaceAll),
		func(b *policyv1.PodDisruptionBudget) object { return podBudgetObject(translate.PodBudget(b)) }, w.setter(kindPodBudget))

	daemons := newDaemons(w.core.state.set)
	inform(w, "daemonsets", w.clients.Typed.AppsV1().DaemonSets(corev1.NamespaceAll), trimDaemonSet, daemons.setDaemonSet)
	inform(w, "limitranges", core.LimitRanges(corev1.NamespaceAll), trimLimitRange, daemons.setLimitRange)

	informCustom(w, apis.NodePools,
		func(u *unstructured.Unstructured) object { return poolObject(translate.LiveNodePool(u)) }, w.setter(kindNodePool))
	informCustom(w, apis.EC2NodeClasses,
		func(u *unstructured.Unstructured) object { return nodeClassObject(translate.LiveNodeClass(u)) }, w.setter(kindNodeClass))
	informCustom(w, apis.NodeClaims,
		func(u *unstructured.Unstructured) object { return nodeClaimObject(translate.NodeClaim(u)) }, w.setter(kindNodeClaim))
	informCustom(w, apis.Provisioners, reduceProvisioner, func(name cache.ObjectName, p provisioner) {
		w.core.state.set(key{kind: kindNodeClass, name: model.ProvisionerClassPrefix + name.Name}, p.class)
		w.core.state.set(key{kind: kindProvisioner, name: name.Name}, p.pool)
	})
}

func informCustom[V any](
	w *watcher, resource schema.GroupVersionResource, reduce func(*unstructured.Unstructured) V, apply func(cache.ObjectName, V),
) {
	inform(w, resource.GroupResource().String(), w.clients.Dynamic.Resource(resource), reduce, apply).crdPoll = w.options.CRDPollInterval
}

func (w *watcher) reducePod(pod *corev1.Pod) object {
	p := translate.Pod(pod)
	p.Spec = w.specs.share(p.GetSpec())
	return podObject(p)
}

type provisioner struct{ pool, class object }

func reduceProvisioner(u *unstructured.Unstructured) provisioner {
	pool, class := translate.LiveProvisioner(u)
	return provisioner{poolObject(pool), nodeClassObject(class)}
}

func (w *watcher) setter(k kind) func(cache.ObjectName, object) {
	return func(name cache.ObjectName, o object) { w.core.state.set(key{k, name.Namespace, name.Name}, o) }
}
