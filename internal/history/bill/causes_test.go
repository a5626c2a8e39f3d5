package bill_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/history/bill"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestWhatMovedTheCost(t *testing.T) {
	const (
		empty   = pb.RetirementReason_RETIREMENT_REASON_EMPTY
		drifted = pb.RetirementReason_RETIREMENT_REASON_DRIFTED
	)
	// Each case starts with the pod "first" of this ReplicaSet, on the node "old".
	const current = "ReplicaSet/payments-v1"
	buy := func(l *log, node, owner string) {
		l.put(pod(node+"-pod", owner, "", cpus(3)))
		l.launch(node, "", node+"-pod")
		l.put(pod(node+"-pod", owner, node, cpus(3)))
	}
	giveBack := func(l *log, node, uid string) {
		l.remove(uid)
		l.wait(time.Minute)
		l.retire(node, empty)
		l.terminate(node)
	}
	for want, play := range map[string]func(*log){
		"scale-up of Deployment shop/payments +2 (2 0)": func(l *log) {
			buy(l, "a", current)
			l.wait(time.Minute)
			buy(l, "b", current)
		},
		"scale-up of Deployment shop/payments +1 (1 0); scale-up of Deployment shop/payments +1 (1 0)": func(l *log) {
			buy(l, "a", current)
			l.wait(time.Hour)
			buy(l, "b", current)
		},
		"rollout of Deployment shop/payments +1 (2 1)": func(l *log) {
			buy(l, "a", "ReplicaSet/payments-v2")
			buy(l, "b", "ReplicaSet/payments-v2")
			giveBack(l, "old", "first")
		},
		"scale-down of Deployment shop/payments -1 (0 1)": func(l *log) { giveBack(l, "old", "first") },
		"run of CronJob shop/report +1 (1 0); end of CronJob shop/report -1 (0 1)": func(l *log) {
			buy(l, "a", "Job/report-29000000")
			giveBack(l, "a", "a-pod")
		},
		"start of StatefulSet shop/db +0.75 (1 0); scale-up of Deployment shop/payments +0.25 (1 0)": func(l *log) {
			l.put(pod("db-0", "StatefulSet/db", "", cpus(3)), pod("second", current, "", cpus(1)))
			l.launch("a", "", "db-0", "second")
		},
		"interruptions in pool general +0 (1 1)": func(l *log) {
			l.publish(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{
				InstanceId: "i-old", Kind: pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING,
			}}})
			buy(l, "a", current)
			l.terminate("old")
		},
		"dead nodes in pool general +0 (1 1)": func(l *log) {
			died := nodeUpdated("old", "old", "i-old", room())
			died.GetNodeUpdated().Ailment = &pb.Ailment{Condition: "Ready=Unknown"}
			l.publish(pb.Steward, &pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: &pb.Opening{InstanceId: "i-old", NodeName: "old"}}})
			l.publish(pb.Watcher, died)
			l.wait(5 * time.Minute)
			buy(l, "a", current)
			l.publish(pb.Watcher, nodeUpdated("old", "old", "i-old", room()))
			giveBack(l, "old", "first")
		},
		"drift in pool general +0 (1 1)": func(l *log) {
			l.request("a", "move")
			l.publish(pb.Scheduler, &pb.Event{Body: &pb.Event_MovePlanned{MovePlanned: &pb.Move{
				Id: "move", Reason: drifted, Retirements: []*pb.Retirement{{InstanceId: "i-old", Pool: "general", Reason: drifted}},
				Destinations: []*pb.Destination{{PlannedId: "planned-a"}}, Deadline: timestamppb.New(l.now.Add(time.Hour)),
			}}})
			l.deliver("a")
			l.retire("old", drifted)
			l.terminate("old")
		},
		"instances ended from outside Joiner in pool general -1.5 (0 1); spot prices in pool general +0.5 (0 0)": func(l *log) {
			l.publish(pb.Launcher, priced("m", 3*dollar/2))
			l.terminate("old")
		},
		"": func(l *log) { l.put(pod("fits", current, "old", cpus(1))) },
	} {
		l := newLog()
		l.launch("old", "")
		l.put(pod("first", current, "old", cpus(3)))
		causes := bill.NewCauses(l.world, l.now)
		l.observers = append(l.observers, causes.Observe)
		play(l)
		e, _ := causes.Explain(l.now)
		var got []string
		for _, c := range e.Changes {
			got = append(got, fmt.Sprintf("%s %+g (%d %d)", c.Cause, float64(c.PerHour)/dollar, c.Launched, c.Ended))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), want)
		}
	}
}
