package model

import pb "joiner.sh/joiner/proto/joiner/v1"

// ListedPrice returns what a type costs in an offering's zone and capacity type, or 0 if it is not sold there.
func ListedPrice(t *pb.InstanceType, offering *pb.Offering) int64 {
	for _, price := range t.GetPrices() {
		if price.GetZone() == offering.GetZone() && price.GetCapacityType() == offering.GetCapacityType() {
			return price.GetMicros()
		}
	}
	return 0
}
