package userdata

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

var authority = base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"))

// All three say the same.
var examples = map[Family]string{
	AL2023: `MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="//"

--//
Content-Type: text/x-shellscript

#!/bin/sh
--//
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  instance: {localStorage: {strategy: RAID0}}
  kubelet:
    flags: ["--node-labels=node.kubernetes.io/role=web"]
    config: {maxPods: 5, kubeReserved: {cpu: 200m}, registerWithTaints: [{key: old, value: x, effect: NoSchedule}]}
--//
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: prod, apiServerEndpoint: "https://api.invalid", certificateAuthority: ` + authority + `, cidr: 10.100.0.0/16}
  kubelet:
    flags: ['--node-labels="team=a"']
    config: {maxPods: 20, evictionHard: {memory.available: 5%}, registerWithTaints: [{key: new, effect: NoExecute}]}
--//--
`,
	AL2: `#!/bin/bash -xe
# /etc/eks/bootstrap.sh commented-out
/etc/eks/bootstrap.sh 'prod' --apiserver-endpoint 'https://api.invalid' --b64-cluster-ca '` + authority + `' \
  --use-max-pods false --local-disks raid0 \
  --kubelet-extra-args '--node-labels="team=a,node.kubernetes.io/role=web" --register-with-taints=new:NoExecute \
--max-pods 20 --kube-reserved=cpu=200m --eviction-hard="memory.available<5%"'
`,
	Bottlerocket: `[settings.kubernetes]
cluster-name = "prod"
api-server = "https://api.invalid"
cluster-certificate = "` + authority + `"
max-pods = 20
node-labels = {team = "a", "node.kubernetes.io/role" = "web"}
node-taints = {new = [":NoExecute"]}
kube-reserved = {cpu = "200m"}
eviction-hard = {"memory.available" = "5%"}
[settings.bootstrap-commands.disks]
commands = [["apiclient", "ephemeral-storage", "init"], ["apiclient", "ephemeral-storage", "bind"]]
`,
}

func TestParse(t *testing.T) {
	const want = "map[node.kubernetes.io/role:web team:a] [{new  NoExecute <nil>}] 20 200m 50 true"
	for family, text := range examples {
		k, err := Parse(family, []byte(text))
		got := fmt.Sprintf("%v %v %d %s %d %t", k.Labels, k.Taints, k.MaxPods, k.KubeReserved.Cpu(), k.EvictionHard["memory.available"].Of(1000), k.LocalDisks)
		if err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", family, got, err, want)
		}
		for other := range examples {
			if _, err := Parse(other, []byte(text)); other != family && err == nil {
				t.Errorf("%s took user data meant for %s", other, family)
			}
		}
	}
}

func TestParseSaysWhyAKubeletCannotStart(t *testing.T) {
	type mistake struct{ old, replacement, want string }
	common := []mistake{
		{"https://", "", "must be an https URL"},
		{authority, base64.StdEncoding.EncodeToString([]byte(authority)), "base64 once"},
		{"node.kubernetes.io/role", "node-role.kubernetes.io/web", "may not give itself the label node-role.kubernetes.io/web"},
		{"web", "-web", `label "node.kubernetes.io/role"`},
		{"NoExecute", "Never", "the effect must be"},
		{"200m", "lots", `cannot reserve "lots"`},
		{"5%", "500%", "eviction threshold memory.available"},
	}
	for family, own := range map[Family][]mistake{
		AL2023: {
			{"name: prod", "Name: prod", "spec.cluster.name is missing"},
			{", cidr: 10.100.0.0/16", "", "spec.cluster.cidr"},
			{"application/node.eks.aws", "text/plain", "no MIME part"},
			{"--//--\n", "", "malformed MIME"},
			{"v1alpha1", "v1", "want a NodeConfig"},
			{"maxPods: 20", `maxPods: "20"`, "not a valid NodeConfig"},
		},
		AL2: {
			{"'prod'", "", "cluster name"},
			{"#!/bin/bash -xe\n", "", "starts with #!"},
			{"/etc/eks/bootstrap.sh ", "/etc/eks/bootstrap.sh --use-max-pods=false ", "next argument"},
			{"new:NoExecute", "new:NoExecute,new=x:NoExecute", "twice"},
		},
		Bottlerocket: {
			{"cluster-name", "name", "cluster-name is missing"},
			{"= 20", "= ", "not valid Bottlerocket settings"},
		},
	} {
		for _, m := range append(own, common...) {
			_, err := Parse(family, []byte(strings.ReplaceAll(examples[family], m.old, m.replacement)))
			if err == nil || !strings.Contains(err.Error(), m.want) {
				t.Errorf("%s with %q for %q: got %v, want an error with %q", family, m.replacement, m.old, err, m.want)
			}
		}
	}
}

func TestAL2PassesOverWhatItDoesNotKnow(t *testing.T) {
	const unclosed = "Content-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: text/x-shellscript\n\n" +
		"#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args='--node-labels=a=b'\n\n--B\n"
	if kubelet, err := Parse(AL2, []byte(unclosed)); err != nil || len(kubelet.Labels) > 0 {
		t.Errorf("got the labels %v and %v, want a kubelet with none", kubelet.Labels, err)
	}
}
