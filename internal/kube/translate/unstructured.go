package translate

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	"joiner.sh/joiner/internal/kube/apis"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The functions here read custom resources as a cluster serves them. Its CRDs may be Karpenter's,
// or newer than this release, so nothing is assumed: whatever is wrong becomes the object's problem.

// LiveNodePool is NodePool for an object in a cluster.
func LiveNodePool(object *unstructured.Unstructured) *pb.Pool {
	// Another controller's pool may have fields that this release cannot read.
	ref, _, _ := unstructured.NestedStringMap(object.Object, "spec", "template", "spec", "nodeClassRef")
	if foreign(ref["group"], ref["kind"]) {
		return foreignPool(object, ref["group"], ref["kind"])
	}
	var typed apis.NodePool
	unknown, broken := decode(object, &typed.ObjectMeta, &typed.Spec)
	if broken != nil {
		return brokenPool(object, pb.PoolKind_POOL_KIND_NODE_POOL, broken)
	}
	pool := NodePool(&typed)
	addPoolProblems(pool, unknown...)
	if typed.Spec.Template.Spec.NodeClassRef == nil {
		addPoolProblems(pool, &pb.Problem{Field: "spec.template.spec.nodeClassRef", Message: "is required"})
	}
	return pool
}

// LiveProvisioner is Provisioner for an object in a cluster. The class is nil only if the pool has a problem.
func LiveProvisioner(object *unstructured.Unstructured) (*pb.Pool, *pb.NodeClass) {
	var typed apis.Provisioner
	unknown, broken := decode(object, &typed.ObjectMeta, &typed.Spec)
	if broken != nil {
		return brokenPool(object, pb.PoolKind_POOL_KIND_PROVISIONER, broken), nil
	}
	pool, class := Provisioner(&typed)
	addPoolProblems(pool, unknown...)
	if class == nil && slices.ContainsFunc(pool.GetProblems(), func(p *pb.Problem) bool { return p.GetLimit() > 0 }) {
		return pool, nil // its provider was not read
	}
	if class == nil {
		addPoolProblems(pool, &pb.Problem{Field: "spec.provider", Message: "needs cluster.name and instanceProfile"})
	} else if len(unknown) > 0 {
		class.Digests = nil // it may be one of the provider's fields that is misspelt
	}
	return pool, class
}

// LiveNodeClass is NodeClass for an object in a cluster.
func LiveNodeClass(object *unstructured.Unstructured) *pb.NodeClass {
	var typed apis.EC2NodeClass
	unknown, broken := decode(object, &typed.ObjectMeta, &typed.Spec)
	if broken != nil {
		class := newClass(object)
		class.Problems = problems{broken}
		return class
	}
	class := NodeClass(&typed)
	addClassProblems(class, unknown...)
	return class
}

// brokenPool stands for a pool that cannot be read. No node is launched for it, and none of its nodes is retired.
func brokenPool(object metav1.Object, kind pb.PoolKind, problem *pb.Problem) *pb.Pool {
	p := newPool(object, kind)
	p.problems = append(p.problems, problem)
	return p.finish()
}

// decode reads only the spec, so that a status written by something else cannot break it.
// It never passes on a decoder's own message, which might quote user data.
func decode[Spec any](object *unstructured.Unstructured, meta *metav1.ObjectMeta, spec *Spec) (unknown problems, broken *pb.Problem) {
	*meta = metav1.ObjectMeta{
		UID: object.GetUID(), Name: object.GetName(), Generation: object.GetGeneration(), Annotations: object.GetAnnotations(),
		CreationTimestamp: object.GetCreationTimestamp(), DeletionTimestamp: object.GetDeletionTimestamp(),
	}
	var extra []error
	data, err := json.Marshal(object.Object["spec"])
	if err == nil {
		extra, err = strictjson.UnmarshalStrict(data, spec, strictjson.DisallowUnknownFields)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, &pb.Problem{Field: strings.TrimSuffix("spec."+mismatch.Field, "."), Message: "must be " + DescribeType(mismatch.Type)}
	}
	if err != nil {
		return nil, &pb.Problem{Field: "spec", Message: "holds a quantity or a time that cannot be read"}
	}
	for _, err := range extra {
		var field strictjson.FieldError
		if errors.As(err, &field) {
			quoted := fmt.Sprintf("%.200q", field.FieldPath())
			unknown.add("spec."+quoted[1:len(quoted)-1], "is not a field that this release of Joiner knows: check its spelling, or remove it")
		}
	}
	return unknown, nil
}

// DescribeType says what a field of a Go type takes, to complete "must be".
func DescribeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Int32, reflect.Int64:
		return "a whole number that fits in " + t.Kind().String()
	default:
		return "an object"
	}
}
