package bootstrap

import (
	"bytes"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"sigs.k8s.io/yaml"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	familyAL2023       = pb.ImageFamily_IMAGE_FAMILY_AL2023
	familyAL2          = pb.ImageFamily_IMAGE_FAMILY_AL2
	familyBottlerocket = pb.ImageFamily_IMAGE_FAMILY_BOTTLEROCKET

	wantLabels = "karpenter.sh/nodepool=web,node.kubernetes.io/role=007,team=true"
	wantTaints = "karpenter.sh/unregistered:NoSchedule,gpu=null:NoSchedule,gpu:NoExecute"
)

// node has values that YAML would read as a number, a boolean and null.
func node(family pb.ImageFamily, userData string) Node {
	gpu := &pb.Taint{Key: "gpu", Value: "null", Effect: pb.Effect_EFFECT_NO_SCHEDULE}
	return Node{
		Cluster: Cluster{Name: "prod", Endpoint: "https://api.example", CA: "Y2E=", Services: netip.MustParsePrefix("10.100.0.0/16")},
		Class: &pb.NodeClass{Family: family, UserData: userData, RaidInstanceStore: true, Kubelet: &pb.Kubelet{
			EvictionHard: map[string]string{"memory.available": "5%"}, CpuCfsQuota: new(false),
		}},
		Template: &pb.Template{
			Labels: map[string]string{
				"team": "true", "karpenter.sh/nodepool": "web", "node.kubernetes.io/role": "007",
				"node-role.kubernetes.io/worker": "", "node.k8s.io/x": "y",
			},
			Taints: []*pb.Taint{gpu}, StartupTaints: []*pb.Taint{gpu, {Key: "gpu", Effect: pb.Effect_EFFECT_NO_EXECUTE}},
		},
		MaxPods: 20,
	}
}

func mustEncode(t *testing.T, n Node) []byte {
	t.Helper()
	data, err := UserData(n)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := UserData(n); !bytes.Equal(data, again) {
		t.Error("the same node gave different user data, so launch templates would not be reused")
	}
	return data
}

func mustSplit(t *testing.T, n Node) []part {
	t.Helper()
	parts, err := readArchive(string(mustEncode(t, n)))
	if err != nil {
		t.Fatal(err)
	}
	return parts
}

func TestAL2023(t *testing.T) {
	var config nodeConfig
	if err := yaml.UnmarshalStrict(mustSplit(t, node(familyAL2023, ""))[0].body, &config); err != nil {
		t.Fatal(err)
	}
	spec, kubelet := config.Spec, config.Spec.Kubelet.Config
	if !slices.Equal(spec.Kubelet.Flags, []string{"--node-labels=" + wantLabels}) {
		t.Errorf("flags are %q", spec.Kubelet.Flags)
	}
	if flags := kubeletFlags(kubelet, nil); !strings.Contains(flags, "="+wantTaints+" ") {
		t.Errorf("taints are %v", kubelet.Taints)
	}
	if spec.Cluster.Services != "10.100.0.0/16" || spec.Cluster.CA != "Y2E=" || spec.Instance.LocalStorage.Strategy != "RAID0" ||
		kubelet.MaxPods != 20 || kubelet.EvictionHard["memory.available"] != "5%" || kubelet.CPUCFSQuota == nil || *kubelet.CPUCFSQuota {
		t.Errorf("got %+v", spec)
	}
}

func TestAL2(t *testing.T) {
	want := "#!/bin/bash\nset -e\n/etc/eks/bootstrap.sh 'prod' '--apiserver-endpoint' 'https://api.example' '--b64-cluster-ca' 'Y2E=' " +
		"'--dns-cluster-ip' '10.100.0.10' '--use-max-pods' 'false' '--kubelet-extra-args' '--node-labels=" + wantLabels +
		" --register-with-taints=" + wantTaints + " --max-pods=20 --eviction-hard=memory.available<5% --cpu-cfs-quota=false' " +
		"'--local-disks' 'raid0'\n"
	if got := string(mustSplit(t, node(familyAL2, ""))[0].body); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestBottlerocketMergesAndWins(t *testing.T) {
	var got struct {
		Settings struct {
			Motd       string
			Kubernetes struct {
				MaxPods int                 `toml:"max-pods"`
				DNS     string              `toml:"cluster-dns-ip"`
				Labels  map[string]string   `toml:"node-labels"`
				Taints  map[string][]string `toml:"node-taints"`
			}
		}
	}
	theirs := "settings.motd = 'hi'\n[settings.kubernetes]\nmax-pods = 99\ncluster-dns-ip = '1.2.3.4'\nnode-labels = {own = 'x', team = 'y'}"
	if err := toml.Unmarshal(mustEncode(t, node(familyBottlerocket, theirs)), &got); err != nil {
		t.Fatal(err)
	}
	k := got.Settings.Kubernetes
	labels := map[string]string{"own": "x", "team": "true", "karpenter.sh/nodepool": "web", "node.kubernetes.io/role": "007"}
	taints := map[string][]string{"karpenter.sh/unregistered": {":NoSchedule"}, "gpu": {"null:NoSchedule", ":NoExecute"}}
	if got.Settings.Motd != "hi" || k.MaxPods != 20 || k.DNS != "1.2.3.4" || !maps.Equal(k.Labels, labels) || !maps.EqualFunc(k.Taints, taints, slices.Equal) {
		t.Errorf("got %+v", got)
	}
}

func TestTheUsersPartsComeFirst(t *testing.T) {
	const config = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"
	for _, c := range []struct{ userData, mediaType, body string }{
		{"#!/bin/sh\necho '--joiner--'\n", typeScript, "#!/bin/sh\necho '--joiner--'\n"},
		{"echo hi", typeScript, "#!/bin/bash\necho hi"},
		{"#cloud-config\npackages: [jq]", "text/cloud-config", "#cloud-config\npackages: [jq]"},
		{config, typeNodeConfig, config},
		{"MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: text/x-own\n\nbody\n--//--\n", "text/x-own", "body"},
	} {
		parts := mustSplit(t, node(familyAL2023, c.userData))
		if len(parts) != 2 || parts[0].header.Get("Content-Type") != c.mediaType || string(parts[0].body) != c.body {
			t.Errorf("%q gave %q", c.userData, parts)
		}
	}
}

func TestCustomIsLeftAlone(t *testing.T) {
	if got := string(mustEncode(t, node(pb.ImageFamily_IMAGE_FAMILY_CUSTOM, " mine\n"))); got != " mine\n" {
		t.Errorf("got %q", got)
	}
}

func TestNothingBreaksOut(t *testing.T) {
	places := map[string]func(*Node, string){
		"label key":   func(n *Node, text string) { n.Template.Labels[text] = "x" },
		"label value": func(n *Node, text string) { n.Template.Labels["x"] = text },
		"taint key":   func(n *Node, text string) { n.Template.Taints[0].Key = text },
		"taint value": func(n *Node, text string) { n.Template.Taints[0].Value = text },
		"kubelet":     func(n *Node, text string) { n.Class.Kubelet.EvictionHard["memory.available"] = text },
		"DNS":         func(n *Node, text string) { n.Class.Kubelet.ClusterDns = []string{"::1%" + text} },
		"name":        func(n *Node, text string) { n.Cluster.Name = text },
		"endpoint":    func(n *Node, text string) { n.Cluster.Endpoint += text },
		"CA":          func(n *Node, text string) { n.Cluster.CA += text },
	}
	for _, family := range []pb.ImageFamily{familyAL2023, familyAL2, familyBottlerocket} {
		for place, put := range places {
			for _, text := range []string{"a'b", `a"b`, "a\nb: c", "a\n", "a --max-pods=1", "a,b=c", "$(id)", "`id`", "a;b", `a\`} {
				n := node(family, "")
				put(&n, text)
				if _, err := UserData(n); err == nil {
					t.Errorf("%s took %q as a %s", family, text, place)
				}
			}
		}
	}
}

func TestBadUserDataIsNamed(t *testing.T) {
	for want, n := range map[string]Node{
		"not TOML":                 node(familyBottlerocket, "#!/bin/bash\necho hi"),
		"settings.kubernetes is":   node(familyBottlerocket, "settings.kubernetes = 1"),
		"not a whole MIME archive": node(familyAL2023, "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nbody"),
		"not valid YAML":           node(familyAL2023, "apiVersion: [\n"),
		"shorten it":               node(familyAL2, strings.Repeat("#\n", MaxBytes/2)),
	} {
		if _, err := UserData(n); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestErrorsDoNotQuoteUserData(t *testing.T) {
	for _, c := range []struct {
		family         pb.ImageFamily
		userData, want string
	}{
		{familyAL2023, "MIME-Version: 1.0\nexport TOKEN=hunter2\n", "blank line"},
		{familyAL2, "Content-Type: multipart/mixed; boundary=b\n\n--b\nexport TOKEN=hunter2\n--b--\n", "blank line"},
		{familyAL2023, "apiVersion: v1\nkind: *hunter2\n", "not valid YAML"},
		{familyAL2023, "apiVersion: v1\nkind: hunter2: x\n", "line 2"},
		{familyBottlerocket, "hunter2 = 1\nhunter2 = 2\n", "not TOML"},
		{familyBottlerocket, "a = 1\nb = hunter2\n", "line 2"},
	} {
		_, err := UserData(node(c.family, c.userData))
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gave %v, want %q and no quotation", c.userData, err, c.want)
		}
	}
}

func TestUserDataSavedOnWindowsIsTheSame(t *testing.T) {
	for _, c := range []struct {
		family   pb.ImageFamily
		userData string
	}{
		{familyAL2023, "#!/bin/bash\necho hi\n"},
		{familyAL2023, "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"},
		{familyAL2, "echo one\necho two\n"},
		{familyAL2, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/x-shellscript\n\n#!/bin/bash\necho hi\n\n--b--\n"},
		{familyBottlerocket, "[settings]\nmotd = '''\none\ntwo'''\n"},
		{pb.ImageFamily_IMAGE_FAMILY_CUSTOM, "#!/bin/bash\necho hi\n"},
	} {
		want, crlf := mustEncode(t, node(c.family, c.userData)), strings.ReplaceAll(c.userData, "\n", "\r\n")
		for _, saved := range []string{crlf, "\ufeff" + crlf} {
			if got, err := UserData(node(c.family, saved)); !bytes.Equal(got, want) {
				t.Errorf("%s turned %q into %q: %v", c.family, saved, got, err)
			}
		}
	}
}
