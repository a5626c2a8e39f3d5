package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"joiner.sh/joiner/internal/model"
)

// apiServer answers the steward's own client. Each request is a step at which anything else can happen.
type apiServer struct{ *cluster }

var encoder = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// request is a call, such as "PATCH nodes" or "POST pods/binding", and what it is about.
type request struct {
	by                   *thread
	call, name, selector string
	labels               string
	body                 []byte
}

func parse(r *http.Request) request {
	_, resource, _ := strings.Cut(r.URL.Path, "/v1/")
	path := strings.Split(strings.TrimPrefix(resource, "namespaces/default/"), "/")
	parsed := request{call: strings.Replace(r.Method, http.MethodGet, "LIST", 1) + " " + path[0], selector: r.URL.Query().Get("fieldSelector")}
	parsed.labels = r.URL.Query().Get("labelSelector")
	if len(path) > 1 {
		parsed.call, parsed.name = r.Method+" "+strings.Join(append(path[:1:1], path[2:]...), "/"), path[1]
	}
	if r.Body != nil {
		parsed.body = must(io.ReadAll(r.Body))
	}
	return parsed
}

func (a apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	parsed := parse(r)
	if parsed.by = a.running; parsed.call == "POST pods/binding" {
		parsed.by.riskLateBind(a.nodeNamed(decode(parsed, &corev1.Binding{}).Target.Name))
	}
	var body bytes.Buffer
	code := http.StatusOK
	if err := parsed.by.call(peerKubernetes, parsed.call, func() {
		answer, refusal := a.serve(parsed)
		if refusal != nil {
			a.note("Kubernetes", "refuses %s %s: %s", parsed.call, parsed.name, refusal.ErrStatus.Reason)
			answer, code = &refusal.ErrStatus, int(refusal.ErrStatus.Code)
		}
		if answer == nil {
			answer = &metav1.Status{Status: metav1.StatusSuccess}
		}
		if answer.GetObjectKind().GroupVersionKind().Empty() {
			known, _, err := scheme.Scheme.ObjectKinds(answer)
			check(err)
			answer.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(known[0].Kind))
		}
		check(encoder.Encode(answer, &body))
	}); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {runtime.ContentTypeProtobuf}}, Body: io.NopCloser(&body)}, nil
}

func (a apiServer) serve(r request) (runtime.Object, *apierrors.StatusError) {
	switch {
	case r.call == "LIST nodes":
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"}}
		for _, n := range where(a.nodes, func(n *node) bool { return n.Labels[model.LabelRegistered] != "" }) {
			list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: n.ObjectMeta})
		}
		return list, nil
	case r.call == "LIST pods" && r.selector == "":
		list := &corev1.PodList{}
		for _, p := range where(a.pods, func(p *pod) bool { return r.labels == "app="+p.set.name }) {
			list.Items = append(list.Items, *p.Pod)
		}
		return list, nil
	case r.call == "LIST pods":
		list, name := &corev1.PodList{}, strings.TrimPrefix(r.selector, "spec.nodeName=")
		for _, p := range where(a.pods, func(p *pod) bool { return p.Spec.NodeName == name }) {
			list.Items = append(list.Items, *p.Pod)
		}
		if n := a.nodeNamed(name); n != nil {
			n.machine.inspector = r.by
		}
		return list, nil
	case r.call == "GET volumeattachments":
		if !a.hasAttachment(r.name) {
			return nil, apierrors.NewNotFound(storagev1.Resource("volumeattachments"), r.name)
		}
		return &metav1.PartialObjectMetadata{
			TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}, ObjectMeta: metav1.ObjectMeta{Name: r.name},
		}, nil
	case r.call == "GET deployments":
		return a.serveDeployment(r)
	case r.call == "POST events":
		event := decode(r, &corev1.Event{})
		a.note(r.by.name, "warns of %s: %s: %.200s", event.InvolvedObject.Name, event.Reason, event.Message)
		a.judge.shared.Saw(a.now, event, true)
		return event, nil
	case strings.HasSuffix(r.call, " nodes"):
		if n := a.nodeNamed(r.name); n != nil {
			return a.serveNode(r, n)
		}
		return nil, apierrors.NewNotFound(corev1.Resource("nodes"), r.name)
	}
	if p := a.podNamed(r.name); p != nil {
		return a.servePod(r, p)
	}
	return nil, apierrors.NewNotFound(corev1.Resource("pods"), r.name)
}

func conflict(r request) *apierrors.StatusError {
	return apierrors.NewConflict(corev1.Resource("objects"), r.name, errors.New("it has changed"))
}

func decode[T runtime.Object](r request, into T) T {
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(r.body, nil, into)
	check(err)
	return into
}

func (a apiServer) serveNode(r request, n *node) (runtime.Object, *apierrors.StatusError) {
	switch r.call {
	case "GET nodes":
	case "PATCH nodes":
		// The steward patches no status, which is most of a Node.
		var patched corev1.Node
		before := must(json.Marshal(&corev1.Node{ObjectMeta: n.ObjectMeta, Spec: n.Spec}))
		check(json.Unmarshal(must(jsonpatch.MergePatch(before, r.body)), &patched))
		if patched.ResourceVersion != n.ResourceVersion {
			return nil, conflict(r)
		}
		a.note(r.by.name, "patches %s: %s", n.Name, describeNode(&patched))
		wasTainted := n.tainted(model.TaintDisrupted)
		a.editNode(n, func(n *corev1.Node) { n.ObjectMeta, n.Spec = patched.ObjectMeta, patched.Spec })
		a.judge.patched(r.by, n, wasTainted)
	case "DELETE nodes":
		if uid := decode(r, &metav1.DeleteOptions{}).Preconditions.UID; *uid != n.UID {
			return nil, conflict(r)
		}
		a.note(r.by.name, "deletes %s", n.Name)
		a.judge.deletedNode(n)
		a.deleteNode(n)
	default:
		panic("the model has no " + r.call)
	}
	return new(*n.Node), nil
}

func describeNode(n *corev1.Node) string {
	marks := append([]string{"hold=" + n.Annotations[model.AnnotationHoldOwner]}, n.Finalizers...)
	if n.Spec.Unschedulable {
		marks = append(marks, "cordoned")
	}
	if _, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]; excluded {
		marks = append(marks, "excluded")
	}
	for _, taint := range n.Spec.Taints {
		marks = append(marks, taint.Key)
	}
	return strings.Join(marks, " ")
}

// servePod checks UIDs, as a StatefulSet uses its pods' names again.
func (a apiServer) servePod(r request, p *pod) (runtime.Object, *apierrors.StatusError) {
	switch r.call {
	case "GET pods":
		return new(*p.Pod), nil
	case "PATCH pods":
		return a.patchPod(r, p)
	case "POST pods/binding":
		binding := decode(r, &corev1.Binding{})
		if p.Spec.NodeName != "" || binding.UID != p.UID {
			return nil, conflict(r)
		}
		target := binding.Target.Name
		a.note(r.by.name, "binds %s to %s", p.Name, target)
		if n := a.nodeNamed(target); n != nil {
			a.judge.bound(r.by, p, n)
		}
		a.bind(p, target)
	case "PATCH pods/status":
		var patch corev1.Pod
		if check(json.Unmarshal(r.body, &patch)); p.Spec.NodeName != "" || patch.UID != p.UID {
			return nil, conflict(r)
		}
		a.editPod(p, func(p *corev1.Pod) { p.Status.NominatedNodeName = patch.Status.NominatedNodeName })
		return new(*p.Pod), nil
	case "POST pods/eviction":
		if *decode(r, &policyv1.Eviction{}).DeleteOptions.Preconditions.UID != p.UID {
			return nil, conflict(r)
		}
		if !a.allowEviction(p) {
			a.count("eviction refused")
			return nil, apierrors.NewTooManyRequests("the PodDisruptionBudget has no room", 0)
		}
		a.note(r.by.name, "evicts %s from %s", p.Name, p.Spec.NodeName)
		a.judge.evicted(r.by, p, false)
		a.deletePod(p, gracePeriod)
	case "DELETE pods":
		options := decode(r, &metav1.DeleteOptions{})
		if *options.Preconditions.UID != p.UID {
			return nil, conflict(r)
		}
		a.note(r.by.name, "deletes %s from %s", p.Name, p.Spec.NodeName)
		a.judge.evicted(r.by, p, true)
		a.deletePod(p, time.Duration(*options.GracePeriodSeconds)*time.Second)
	default:
		panic("the model has no " + r.call)
	}
	return nil, nil
}
