package manifest_test

import (
	"testing"

	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/model"
)

func TestAL2023HasNoImageForA1(t *testing.T) {
	_, w := load(t, manifest.Offline{}, object("karpenter.sh/v1", "NodePool", "p", "spec: {}"))
	if len(w.Resolutions) != 1 {
		t.Fatalf("resolutions are %v, want one", w.Resolutions)
	}
	for _, resolution := range w.Resolutions {
		for family, want := range map[string]bool{"a1": false, "m6g": true} {
			labels := map[string]string{model.LabelPrefixInstance + "family": family}
			if got := model.MeetsAll(resolution.GetImages()[0].GetRequirements(), labels); got != want {
				t.Errorf("the image suits %s: %t, want %t", family, got, want)
			}
		}
	}
}
