// Package workload generates manifests for tests and benchmarks. A seed and a size always give the same ones.
package workload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// The capacity types of a pool.
const (
	OnDemand = "on-demand"
	Spot     = "spot"
)

// Pool returns a NodePool of recent amd64 general-purpose, compute and memory types.
func Pool(capacityType string) []byte { return pool("general", capacityType, "", "") }

// pool takes lines to put before the template's spec, and after its requirements.
func pool(name, capacityTypes, before, after string) []byte {
	return fmt.Appendf(nil, `---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  template:
%s    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [%s]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["2"]}
%s`, name, before, capacityTypes, after)
}

// A rule is a field of a pod's spec, with %q in place of the label of the pods that it counts.
type rule string

const (
	plain      rule = ""
	zoneSpread rule = `"topologySpreadConstraints":[{"maxSkew":1,"topologyKey":"topology.kubernetes.io/zone",` +
		`"whenUnsatisfiable":"DoNotSchedule","labelSelector":{"matchLabels":{"app":%q}}}],`
	hostSpread rule = `"topologySpreadConstraints":[{"maxSkew":2,"topologyKey":"kubernetes.io/hostname",` +
		`"whenUnsatisfiable":"DoNotSchedule","labelSelector":{"matchLabels":{"app":%q}}}],`
	oneZone rule = `"affinity":{"podAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":` +
		`[{"topologyKey":"topology.kubernetes.io/zone","labelSelector":{"matchLabels":{"app":%q}}}]}},`
	onePerHost rule = `"affinity":{"podAntiAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":` +
		`[{"topologyKey":"kubernetes.io/hostname","labelSelector":{"matchLabels":{"app":%q}}}]}},`
)

type generator struct {
	*rand.Rand
	out  bytes.Buffer
	apps int
	left int // pods still to make
}

func newGenerator(seed uint64, pods int) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), left: pods}
	g.write("DaemonSet", "network", "", `"tolerations":[{"operator":"Exists"}],`, 75, 96)
	g.write("DaemonSet", "telemetry", "", `"tolerations":[{"operator":"Exists"}],`, 150, 300)
	return g
}

func generate(seed uint64, pods int, next func(*generator)) []byte {
	g := newGenerator(seed, pods)
	for g.left > 0 {
		next(g)
	}
	return g.out.Bytes()
}

func (g *generator) write(kind, name, specFields, podFields string, milliCPU, mib int) {
	fmt.Fprintf(&g.out, "---\n"+`{"apiVersion":"apps/v1","kind":%q,"metadata":{"name":%[2]q},"spec":{%[3]s"selector":{"matchLabels":{"app":%[2]q}},`+
		`"template":{"metadata":{"labels":{"app":%[2]q}},"spec":{%[4]s"containers":[{"name":"main","image":"pause",`+
		`"resources":{"requests":{"cpu":"%[5]dm","memory":"%[6]dMi"}}}]}}}}`+"\n", kind, name, specFields, podFields, milliCPU, mib)
}

func (g *generator) deploy(replicas, milliCPU, mib int, r rule) {
	name := fmt.Sprintf("app-%d", g.apps)
	fields := strings.ReplaceAll(string(r), "%q", strconv.Quote(name))
	replicas = min(replicas, g.left)
	g.apps, g.left = g.apps+1, g.left-replicas
	g.write("Deployment", name, fmt.Sprintf(`"replicas":%d,`, replicas), fields, milliCPU, mib)
}

func pick[T int | rule](g *generator, among ...T) T { return among[g.IntN(len(among))] }

// size returns a common request: mostly small, with 1 to 8 GiB for each CPU.
func (g *generator) size() (milliCPU, mib int) {
	milliCPU = pick(g, 100, 100, 200, 250, 250, 500, 500, 750, 1000, 1000, 2000, 4000)
	return milliCPU, milliCPU * pick(g, 1, 2, 2, 3, 4, 4, 8) * 1024 / 1000
}

// Uniform is one Deployment.
func Uniform(seed uint64, pods int) []byte {
	return generate(seed, pods, func(g *generator) { g.deploy(pods, 900, 2500, plain) })
}

// Services is many small Deployments and a few large ones. Half are spread over zones or hosts.
func Services(seed uint64, pods int) []byte {
	return generate(seed, pods, func(g *generator) {
		milliCPU, mib := g.size()
		replicas, r := 2+g.IntN(2<<g.IntN(7)), pick(g, plain, plain, plain, zoneSpread, zoneSpread, onePerHost)
		if r == onePerHost {
			replicas = min(replicas, 3+pods/500)
		}
		g.deploy(replicas, milliCPU, mib, r)
	})
}

// Crowded is Deployments with each kind of topology rule. One has a tenth of the pods and needs a host for each, so nodes are many.
func Crowded(seed uint64, pods int) []byte {
	return generate(seed, pods, func(g *generator) {
		if g.apps == 0 {
			g.deploy(max(pods/10, 1), 250, 512, onePerHost)
		}
		milliCPU, mib := g.size()
		g.deploy(5+g.IntN(60), milliCPU, mib, pick(g, plain, zoneSpread, hostSpread, oneZone))
	})
}

// Distinct gives each pod a size of its own.
func Distinct(seed uint64, pods int) []byte {
	seen := map[[2]int]bool{}
	return generate(seed, pods, func(g *generator) {
		if size := [2]int{50 + g.IntN(3000), 64 + g.IntN(12000)}; !seen[size] {
			seen[size] = true
			g.deploy(1, size[0], size[1], plain)
		}
	})
}
