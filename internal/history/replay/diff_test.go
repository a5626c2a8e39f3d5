package replay

import (
	"slices"
	"testing"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestDifferencesNameEachField(t *testing.T) {
	event := func(launch *pb.Launch) *pb.Event {
		return &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: launch}}
	}
	recorded := event(&pb.Launch{
		Id: "same", Template: &pb.Template{Labels: map[string]string{"b": "", "a": "x\x1b"}},
		Offerings: []*pb.Offering{{CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT, PriceMicros: 7}},
	})
	recorded.ProtoReflect().SetUnknown([]byte{0xfa, 0x7f, 0})
	replayed := event(&pb.Launch{Id: "same", Offerings: []*pb.Offering{{CapacityType: 99, PriceMicros: 8}}, Classes: []string{"c"}})
	want := []Difference{
		{"launchRequested.template.labels[a]", `"x\x1b"`, "unset"},
		{"launchRequested.template.labels[b]", `""`, "unset"},
		{"launchRequested.offerings[0].capacityType", "CAPACITY_TYPE_SPOT", "99"},
		{"launchRequested.offerings[0].priceMicros", "7", "8"},
		{"(unknown to this release)", "3 bytes", "unset"},
		{"launchRequested.classes[0]", "unset", `"c"`},
	}
	if got := differences(recorded, replayed); !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	many := event(&pb.Launch{Classes: slices.Repeat([]string{"c"}, 100)})
	if got := differences(many, event(&pb.Launch{})); len(got) != maxDifferences {
		t.Errorf("got %d differences, want the first %d", len(got), maxDifferences)
	}
}
