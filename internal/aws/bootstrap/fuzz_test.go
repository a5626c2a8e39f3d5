package bootstrap

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/pelletier/go-toml/v2"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// FuzzArchive holds that accepted user data gives a MIME archive of the user's parts, unchanged, and then Joiner's.
func FuzzArchive(f *testing.F) {
	for _, seed := range []string{
		"echo hello", "#!/bin/sh\necho hello\n", "#cloud-config\nruncmd: [ls]\n",
		"apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {kubelet: {config: {maxPods: 1}}}\n",
		"Content-Type: text/x-shellscript\n\n#!/bin/sh\n",
		"MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: text/x-shellscript\nX-A: b\n c\n\nls\n--B\n\n\n--B--\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, userData string) {
		for _, family := range []pb.ImageFamily{familyAL2023, familyAL2} {
			if _, err := UserData(node(family, userData)); err != nil {
				continue
			}
			want, err := userParts(node(family, userData).userData())
			if err != nil {
				t.Fatal(err)
			}
			want = append(want, mustSplit(t, node(family, ""))...)
			got := mustSplit(t, node(family, userData))
			if len(got) != len(want) {
				t.Fatalf("%s has %d parts, want %d", family, len(got), len(want))
			}
			for i := range got {
				if !bytes.Equal(got[i].body, want[i].body) || got[i].header.Get("Content-Type") != want[i].header.Get("Content-Type") {
					t.Errorf("%s's part %d is %q, want %q", family, i, got[i], want[i])
				}
			}
		}
	})
}

// FuzzBottlerocket holds that accepted user data gives TOML with every setting of Joiner's, and every key of the user's.
func FuzzBottlerocket(f *testing.F) {
	for _, seed := range []string{
		"[settings.kubernetes]\nmax-pods = 1\ncluster-dns-ip = ['10.0.0.1']\n[settings.kubernetes.node-labels]\nteam = 'x'\n\"a.b/c\" = ''\n",
		"settings.kubernetes = 1", "settings = {motd = \"\"\"a\n\\u0001\"\"\", kernel.sysctl = {}}",
		"[[a.b]]\nc = [1.5, nan, {d = 2026-01-31T14:00:00Z}]\ne = 07:32:00\n",
	} {
		f.Add(seed)
	}
	parse := func(t *testing.T, data []byte) table {
		parsed := table{}
		if err := toml.Unmarshal(data, &parsed); err != nil {
			t.Fatalf("%v in:\n%s", err, data)
		}
		return parsed
	}
	f.Fuzz(func(t *testing.T, userData string) {
		n, bare := node(familyBottlerocket, userData), node(familyBottlerocket, "")
		// Otherwise the address is only a default, which the user's replaces.
		n.Class.Kubelet.ClusterDns, bare.Class.Kubelet.ClusterDns = []string{"10.0.0.10"}, []string{"10.0.0.10"}
		if _, err := UserData(n); err != nil {
			return
		}
		merged := parse(t, mustEncode(t, n))
		eachSetting(parse(t, mustEncode(t, bare)), merged, "", func(path string, want, got reflect.Value) {
			if !got.IsValid() || !reflect.DeepEqual(got.Interface(), want.Interface()) {
				t.Errorf("Joiner's %s is %v, want %v", path, got, want)
			}
		})
		eachSetting(parse(t, []byte(n.userData())), merged, "", func(path string, _, got reflect.Value) {
			if !got.IsValid() {
				t.Errorf("the user's %s is lost", path)
			}
		})
	})
}

// eachSetting visits each value of a layer that is not a table, with what the merged settings hold in its place.
func eachSetting(layer, merged table, path string, visit func(path string, want, got reflect.Value)) {
	for key, value := range layer {
		if inner, isTable := value.(table); isTable {
			mergedInner, _ := merged[key].(table)
			eachSetting(inner, mergedInner, path+key+".", visit)
		} else {
			visit(path+key, reflect.ValueOf(value), reflect.ValueOf(merged[key]))
		}
	}
}
