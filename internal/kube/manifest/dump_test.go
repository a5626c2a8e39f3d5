package manifest_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/testing/protocmp"
	"sigs.k8s.io/yaml"

	"joiner.sh/joiner/internal/kube/manifest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func sampleDump(t *testing.T) (asYAML, asJSON string) {
	text, err := os.ReadFile("testdata/dump.yaml")
	if err != nil {
		t.Fatal(err)
	}
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		t.Fatal(err)
	}
	return string(text), string(data)
}

func readDump(text string) (manifest.Objects, error) {
	var d manifest.Dump
	err := d.Read("dump", strings.NewReader(text))
	return d.Objects(), err
}

// JSON is decoded whole, so this also shows that what is dropped from YAML is unread.
func TestADumpReadsTheSameHoweverItWasSaved(t *testing.T) {
	text, data := sampleDump(t)
	want, err := readDump(data)
	if err != nil || len(want.Pods) != 1 || len(want.Nodes) != 1 || len(want.Foreign) != 1 || len(want.Annotations) != 1 ||
		want.Pods[0].GetSpec().GetRequests().GetCpuMilli() != 750 || !want.Pods[0].GetReady() {
		t.Fatal(want, err)
	}
	head, items, _ := strings.Cut(text, "items:\n")
	items, tail, _ := strings.Cut(items, "\nkind: List")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	for name, variant := range map[string]string{
		"as kubectl prints it": text,
		"from PowerShell":      utf16,
		"joined with cat":      text + "\uFEFF" + text,
		"JSON, joined":         data + "\n" + data,
		"JSON in an array":     "[" + data + "]",
		"JSON after ---":       "---\n" + data,
		"indented by yq":       head + "items:\n  " + strings.ReplaceAll(items, "\n", "\n  ") + "\nkind: List" + tail,
		"a document each":      strings.ReplaceAll(regexp.MustCompile(`(?m)^- `).ReplaceAllString(items, "---\n  "), "\n  ", "\n"),
		"with comments":        strings.ReplaceAll(text, "\n  spec:\n", "\n# one\n\n  spec:\n    # two\n"),
		"with Python's anchors": strings.Replace(strings.Replace(text, "zone: us-west-2a", "zone: us-west-2a\n    finalizers: &id001 []", 1),
			"    namespace: shop\n", "    namespace: shop\n    finalizers: *id001\n", 1),
	} {
		got, err := readDump(variant)
		// When a pod became Ready or was bound is not read from YAML.
		if diff := cmp.Diff(want, got, protocmp.Transform(), protocmp.IgnoreFields(&pb.Pod{}, "ready_at", "bound_at")); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestABrokenDumpIsRefused(t *testing.T) {
	text, data := sampleDump(t)
	beforePods, _, _ := strings.Cut(text, "- apiVersion: v1\n  kind: Pod")
	for _, test := range []struct{ text, want string }{
		{beforePods, "ends in the middle of a list"},
		{data[:len(data)/2], "ends in the middle of a list"},
		{strings.Replace(data, `"items":[`, `"items":[,`, 1), "is not valid JSON at byte"},
		{strings.Replace(text, "cpu: 750m", "cpu: lots", 1), "(Pod shop/web-6d5f8c7b9d-x7k2p): spec.containers.0.resources.requests.cpu: cannot be read"},
		{strings.Replace(data, `"750m"`, `"1e-999999999"`, 1), "requests.cpu: cannot be read"},
		{strings.Replace(text, "priority: 0", "priority: [", 1), "is not valid YAML"},
		{strings.Replace(text, "kind: Pod", "kind: pod", 1), "did you mean a Pod of v1?"},
		{"NAME    STATUS   AGE\nnode-1  Ready    3d\n", "with -o yaml or -o json"},
		{"error: the server doesn't have a resource type \"nodepools\"\n", "with -o yaml or -o json"},
		{"\x1f\x8b\x08\x00", "is compressed"},
	} {
		if _, err := readDump(test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}
