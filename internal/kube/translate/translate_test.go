package translate_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The tests give manifests as YAML, and expect messages in protobuf's text format.

func read[T any](t testing.TB, manifest string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(manifest), object); err != nil {
		t.Fatalf("read the manifest: %v", err)
	}
	return object
}

func expect(t *testing.T, got proto.Message, text string) {
	t.Helper()
	switch got = proto.Clone(got); object := got.(type) { // their digests have tests of their own
	case *pb.Pool:
		object.Digests, object.RequirementsDigest = nil, ""
	case *pb.NodeClass:
		object.Digests = nil
	}
	want := got.ProtoReflect().New().Interface()
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatalf("read what is expected: %v", err)
	}
	if !proto.Equal(got, want) {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
}

func expectFields(t *testing.T, problems []*pb.Problem, want ...string) {
	t.Helper()
	var got []string
	for _, p := range problems {
		got = append(got, p.GetField())
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want the fields %q", problems, want)
	}
}
