package recording

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestTheDecoderAgreesWithProtobuf(t *testing.T) {
	pod := &pb.Pod{
		Uid: "u", Labels: map[string]string{"a": "b", "c": "d"}, Owner: &pb.Owner{Kind: "Job"},
		Spec: &pb.PodSpec{Hash: "h"}, NodeName: "n", Ready: true,
	}
	whole, err := deterministic.Marshal(&pb.Batch{Events: []*pb.Event{
		{Body: &pb.Event_PodUnschedulable{PodUnschedulable: pod}},
		{Body: &pb.Event_PodUpdated{PodUpdated: pod}},
		{Body: &pb.Event_PodUpdated{PodUpdated: pod}, Causes: []uint64{1}},
		{Body: &pb.Event_PodUpdated{PodUpdated: &pb.Pod{Uid: "bare"}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	// One decoder takes every variant, so that damage to what it shares would show in a later one.
	var d decoder
	for i := range whole {
		for value := range 256 {
			data := bytes.Clone(whole)
			data[i] = byte(value)
			var want pb.Batch
			if proto.Unmarshal(data, &want) != nil {
				continue
			}
			got, err := d.events(data)
			if err != nil || !proto.Equal(&pb.Batch{Events: got}, &pb.Batch{Events: want.GetEvents()}) {
				t.Fatalf("with byte %d set to %d it gave %v (error: %v), want %v", i, value, got, err, &want)
			}
		}
	}
	if _, err := d.events(whole[:len(whole)-1]); err == nil {
		t.Error("a short batch was decoded")
	}
}
