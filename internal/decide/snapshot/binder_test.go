package snapshot_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/kube/manifest"
)

// Node "new" is in zone a and held for admission. Node "old" is in zone b, open, and has oldCPU to spare.
const cluster = `
apiVersion: v1
kind: Node
metadata:
  name: new
  labels: {topology.kubernetes.io/zone: us-east-1a}
  annotations: {joiner.sh/hold-owner: admission, joiner.sh/hold-deadline: "2030-01-01T00:00:00Z"}
spec: {unschedulable: true}
status: {allocatable: {cpu: "2", memory: 4Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: old, labels: {topology.kubernetes.io/zone: us-east-1b}}
status: {allocatable: {cpu: %q, memory: 4Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: pause, resources: {limits: %s}}]
      %s
`

const (
	term   = `topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}`
	spread = `topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, ` + term + `}]`
	apart  = `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{` + term + `}]}}`
)

func TestBinder(t *testing.T) {
	for _, test := range []struct {
		name, oldCPU, asks, rule string
		siblingUnseen            bool
		want                     snapshot.Action
		reason                   string
		serial                   bool
	}{
		{name: "looks through the admission cordon", want: snapshot.Bind},
		{name: "counts its own unseen binds", asks: "{cpu: 1500m}", siblingUnseen: true, want: snapshot.Never, reason: "no room for 1.5 CPUs"},
		{name: "waits for a device", asks: "{nvidia.com/gpu: 1}", want: snapshot.Wait, reason: "does not advertise nvidia.com/gpu"},
		{name: "binds a spread serially", rule: spread, want: snapshot.Bind, serial: true},
		{name: "waits on a spread", rule: spread, siblingUnseen: true, want: snapshot.Wait, reason: "spread over"},
		{name: "yields while an open node could take a member", oldCPU: "2", rule: spread, want: snapshot.Wait, reason: "kube-scheduler may"},
		{name: "nominates in a wide anti-affinity", rule: apart, want: snapshot.Nominate, reason: "anti-affinity"},
		{name: "nominates what tolerates the cordon", rule: "tolerations: [{operator: Exists}]", want: snapshot.Nominate, reason: "cordon"},
		{name: "waits for another scheduler's device", asks: "{nvidia.com/gpu: 1}", rule: "schedulerName: volcano", want: snapshot.Wait},
		{name: "leaves another scheduler's pod", rule: "schedulerName: volcano", want: snapshot.Leave, reason: "volcano"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var set manifest.Set
			text := fmt.Sprintf(cluster, cmp.Or(test.oldCPU, "100m"), cmp.Or(test.asks, "{cpu: 500m}"), test.rule)
			if err := set.Read("cluster", strings.NewReader(text)); err != nil {
				t.Fatal(err)
			}
			w, err := set.World(manifest.Offline{})
			if err != nil {
				t.Fatal(err)
			}
			unseen := map[string]string{}
			if test.siblingUnseen {
				unseen["default/web-1"] = "new"
			}
			got := snapshot.NewBinder(w, unseen).Check(w.Pods["default/web-0"].GetPod(), w.NodeNamed("new"))
			if got.Action != test.want || !strings.Contains(got.Reason, test.reason) || got.Serial != test.serial {
				t.Errorf("got %+v, want action %d, serial %t and a reason with %q", got, test.want, test.serial, test.reason)
			}
		})
	}
}
