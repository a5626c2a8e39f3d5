package snapshot

import (
	"testing"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestANodeWhoseOfferingWasNeverListedIsNotFree(t *testing.T) {
	const spot, onDemand = pb.CapacityType_CAPACITY_TYPE_SPOT, pb.CapacityType_CAPACITY_TYPE_ON_DEMAND
	w := world.New()
	w.Types["both"] = &pb.InstanceType{Vcpus: 2, Prices: []*pb.Price{{Zone: "a", CapacityType: onDemand, Micros: 100}, {Zone: "a", CapacityType: spot, Micros: 40}}}
	w.Types["steady"] = &pb.InstanceType{Vcpus: 4, Prices: []*pb.Price{{Zone: "a", CapacityType: onDemand, Micros: 200}}}
	for _, test := range []struct {
		name     string
		offering *pb.Offering
		want     int64
	}{
		{"as in another zone", &pb.Offering{InstanceType: "both", Zone: "b", CapacityType: spot}, 40},
		{"spot as on-demand", &pb.Offering{InstanceType: "steady", Zone: "a", CapacityType: spot}, 200},
		{"by its CPUs", &pb.Offering{InstanceType: "gone", Zone: "a", CapacityType: onDemand}, 400},
	} {
		if got := estimate(w, test.offering, &pb.Node{Capacity: &pb.Resources{CpuMilli: 8000}}); got != test.want {
			t.Errorf("%s: got %d, want %d", test.name, got, test.want)
		}
	}
}
