package nodeclass

import (
	"context"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Offered is an instance type, without its prices, and the zones that sell it.
type Offered struct {
	Type  *pb.InstanceType
	Zones []string
}

// Offered returns the types that the region sells both on demand and as spot, by name.
func (a *Account) Offered(ctx context.Context) ([]Offered, error) {
	found, err := a.hardware(ctx)
	var offered []Offered
	for _, h := range found {
		if h.onDemand && h.spot {
			offered = append(offered, Offered{h.describe(a.Region), h.zones})
		}
	}
	return offered, err
}
