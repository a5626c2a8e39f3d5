package bill_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// words gives each row as NAME PODS DAEMONSETS IDLE, in cents.
func words(rows []bill.Row) string {
	var all []string
	for _, row := range rows {
		all = append(all, fmt.Sprintf("%s %.4g %.4g %.4g", row.Name, float64(row.Pods)/1e4, float64(row.DaemonSets)/1e4, float64(row.Idle)/1e4))
	}
	return strings.Join(all, "; ")
}

func TestHowANodeIsShared(t *testing.T) {
	gpus := func(r *pb.Resources, name string, n int64) *pb.Resources {
		model.SetAmount(r, name, n)
		return r
	}
	finished := pod("a", "Job/once", "n", cpus(2))
	finished.Phase = pb.Phase_PHASE_SUCCEEDED
	for name, c := range map[string]struct {
		allocatable *pb.Resources
		pods        []*pb.Pod
		want        string
	}{
		"by CPU and by memory": {room(), []*pb.Pod{
			pod("a", "StatefulSet/db", "n", &pb.Resources{MemoryBytes: 30 * gib}), pod("b", "DaemonSet/agent", "n", cpus(1)),
		}, "(idle) 0 0 50; shop/StatefulSet/db 37.5 0 0; shop/DaemonSet/agent 0 12.5 0"},
		"revisions and runs are one workload": {room(), []*pb.Pod{
			pod("a", "ReplicaSet/web-abc", "n", cpus(1)), pod("b", "ReplicaSet/web-def", "n", cpus(1)), pod("c", "Job/report-29000000", "n", cpus(1)),
		}, "(idle) 0 0 62.5; shop/Deployment/web 25 0 0; shop/CronJob/report 12.5 0 0"},
		"a static pod is not named after its node": {room(), []*pb.Pod{pod("proxy-n", "Node/n", "n", cpus(1))},
			"(idle) 0 0 87.5; shop/Pod/proxy 0 12.5 0"},
		"pods that hold no room pay nothing": {room(), []*pb.Pod{finished, pod("b", "Job/free", "n", nil), pod("c", "Job/waits", "", cpus(1))},
			"(idle) 0 0 100"},
		"an overcommitted resource is shared out once": {room(), []*pb.Pod{pod("a", "Job/a", "n", cpus(6)), pod("b", "Job/b", "n", cpus(2))},
			"(idle) 0 0 50; shop/Job/a 37.5 0 0; shop/Job/b 12.5 0 0"},
		"GPUs carry most of the price": {gpus(room(), model.NvidiaGPU, 2), []*pb.Pod{pod("a", "Job/train", "n", gpus(cpus(2), model.NvidiaGPU, 2))},
			"shop/Job/train 73.75 0 0; (idle) 0 0 26.25"},
		"a device and its cores are not paid for twice": {
			gpus(gpus(room(), "aws.amazon.com/neuron", 1), "aws.amazon.com/neuroncore", 2),
			[]*pb.Pod{pod("a", "Job/infer", "n", gpus(cpus(0), "aws.amazon.com/neuroncore", 2))}, "shop/Job/infer 65 0 0; (idle) 0 0 35",
		},
		"a node that reports no room is idle": {nil, []*pb.Pod{pod("a", "Job/a", "n", cpus(1))}, "(idle) 0 0 100"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLog()
			l.launch("n", "")
			l.publish(pb.Watcher, nodeUpdated("n", "n", "i-n", c.allocatable), nodeUpdated("other", "other", "i-not-joiners", room()))
			l.put(append(c.pods, pod("elsewhere", "Job/elsewhere", "other", cpus(1)))...)
			if got := words(bill.Group(bill.NewRates(l.world, "").Lines(), bill.ByWorkload)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestAMeterFollowsPodsPricesAndLabels(t *testing.T) {
	l := newLog()
	meter := bill.NewMeter(l.world, l.now, "team")
	l.observers = append(l.observers, meter.Observe)
	own := pod("own", "Job/own", "n", cpus(2))
	own.Labels["team"] = "search"
	l.launch("n", "")
	l.put(own, pod("plain", "Job/plain", "n", cpus(2)))
	l.wait(time.Hour)
	l.labelNamespace("1", "shop", "sales")
	l.publish(pb.Launcher, priced("m", 2*dollar))
	l.wait(time.Hour)
	stopped := instanceOf("n", "m", "general")
	stopped.Stopping = true
	l.publish(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: stopped}})
	period, _ := meter.Cut(l.now.Add(time.Hour))

	for by, want := range map[bill.By]string{
		"label=team":     "(idle) 0 0 150; search 75 0 0; sales 50 0 0; (none) 25 0 0",
		"label=other":    "(idle) 0 0 150; (not kept) 150 0 0",
		bill.ByNamespace: "(idle) 0 0 150; shop 150 0 0",
		bill.ByPool:      "general 150 0 150",
	} {
		sum := bill.NewSum(by)
		sum.Add(period)
		if got := words(sum.Report().Rows); got != want {
			t.Errorf("by %s:\ngot  %s\nwant %s", by, got, want)
		}
	}
}

func TestNothingIsMeteredBeforeBothSyncs(t *testing.T) {
	l := &log{world: world.New(), now: start}
	meter := bill.NewMeter(l.world, l.now, "")
	l.observers = append(l.observers, meter.Observe)
	l.sync(pb.Launcher, priced("m", dollar))
	l.launch("n", "")
	l.wait(time.Hour)
	if period, some := meter.Cut(l.now); some {
		t.Errorf("metered %v with no pod known", period)
	}
	l.sync(pb.Watcher)
	period, _ := meter.Cut(l.now.Add(time.Hour))
	if got := words(bill.Group(period.Lines, bill.ByPool)); got != "general 0 0 100" || !period.Since.Equal(l.now) {
		t.Errorf("metered %s from %s", got, period.Since)
	}
}

// The time for one event should not depend on the size of the cluster.
func BenchmarkAPodComesAndGoes(b *testing.B) {
	const podsPerNode = 30
	for _, pods := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(pods, " pods"), func(b *testing.B) {
			l, small := newLog(), &pb.Resources{CpuMilli: 100, MemoryBytes: gib}
			for i := range pods {
				if i%podsPerNode == 0 {
					l.launch(fmt.Sprint(i/podsPerNode), "")
				}
				l.put(pod(fmt.Sprint(i), fmt.Sprintf("ReplicaSet/app%d-abc", i%(pods/10)), fmt.Sprint(i/podsPerNode), small))
			}
			l.observers = append(l.observers, bill.NewMeter(l.world, l.now, "team").Observe)
			for i := 0; b.Loop(); i++ {
				l.wait(time.Millisecond)
				l.put(pod("passing", "ReplicaSet/app0-abc", fmt.Sprint(i%(pods/podsPerNode)), small))
				l.remove("passing")
			}
		})
	}
}
