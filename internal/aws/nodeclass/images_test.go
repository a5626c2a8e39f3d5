package nodeclass

import (
	"slices"
	"testing"

	"joiner.sh/joiner/internal/aws/catalog"
	"joiner.sh/joiner/internal/aws/sizing"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestAL2023IsKeptFromA1(t *testing.T) {
	for _, c := range []struct {
		family       pb.ImageFamily
		instanceType string
		want         bool
	}{
		{pb.ImageFamily_IMAGE_FAMILY_AL2023, "a1.large", false},
		{pb.ImageFamily_IMAGE_FAMILY_AL2023, "m6g.large", true},
		{pb.ImageFamily_IMAGE_FAMILY_AL2, "a1.large", true},
		{pb.ImageFamily_IMAGE_FAMILY_BOTTLEROCKET, "a1.large", true},
	} {
		labels := sizing.Describe(catalog.InstanceType{Name: c.instanceType, Arch: "arm64"}, "r").GetLabels()
		byAlias := slices.ContainsFunc(variants(c.family, "1.33", "latest"), func(v variant) bool { return model.MeetsAll(v.suits, labels) })
		if byTerm := model.MeetsAll(runsOn(c.family, "arm64"), labels); byAlias != c.want || byTerm != c.want {
			t.Errorf("%s on %s: %t by alias and %t by term, want %t", c.family, c.instanceType, byAlias, byTerm, c.want)
		}
	}
}
