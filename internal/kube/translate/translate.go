// Package translate turns Kubernetes objects into the objects that events carry.
//
// There is a function for each kind, such as Pod, Node and NodePool. The watcher calls them for a cluster's objects,
// and package manifest for files. They return no errors: what is wrong with an object is listed among its problems.
// The Live functions take a custom resource as a cluster serves it, whatever its CRD allows.
//
// Its functions are pure. Their results share maps and slices with their
// arguments, so neither may be changed afterwards. Lists keep the order that the
// user wrote, as relaxations and problems name fields by index.
package translate

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// maxProblems keeps an object's problems within what a condition's message can hold.
const maxProblems = 20

// problems collects what is wrong with one object.
type problems []*pb.Problem

// add records a problem. Quote the user's text with %.80q, so that it stays short and printable.
func (p *problems) add(field, format string, args ...any) {
	if len(*p) < maxProblems {
		*p = append(*p, &pb.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
	}
}

// item returns the path of a list's item.
func item(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }

// entry returns the path of a map's entry.
func entry(field, key string) string {
	if validKey(key) {
		return field + "." + key
	}
	return fmt.Sprintf("%s[%.80q]", field, key)
}

func validKey(key string) bool { return len(validation.IsQualifiedName(key)) == 0 }

func validValue(value string) bool { return len(validation.IsValidLabelValue(value)) == 0 }

func sortedKeys[K ~string, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func timestamp(t *metav1.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t.Time)
}
