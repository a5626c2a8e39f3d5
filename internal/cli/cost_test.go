package cli_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// twoHours is a log in which Web has run on a node at $0.192 an hour since 14:00.
func twoHours(t *testing.T) *replaytest.Log {
	t.Helper()
	l := replaytest.New(t).FallBack()
	l.Wait(2 * time.Hour)
	return l
}

// billed runs joiner cost, and checks its total to a hundredth of a cent.
func billed(t *testing.T, flags string, want float64, says ...string) {
	t.Helper()
	var report struct{ Bill struct{ Total float64 } }
	if err := json.Unmarshal([]byte(expect(t, 0, strings.Fields("cost -o json "+flags), says...)), &report); err != nil {
		t.Fatal(err)
	}
	if math.Abs(report.Bill.Total-want) > 0.0001 {
		t.Errorf("%s comes to $%f, want $%f", flags, report.Bill.Total, want)
	}
}

func TestCostOfARecording(t *testing.T) {
	isolate(t)
	writeFile(t, "a.jlog", string(twoHours(t).Vacate().GiveBack().Bytes()))
	const hour = "--from a.jlog --since 2026-01-31T14:30:00Z --until 2026-01-31T15:30:00Z"
	billed(t, hour, 0.192)
	billed(t, "--from a.jlog --since 2026-01-01 --until 2026-02-01", 0.192*121/60, "Nothing is known from before 2026-01-31T14:00:00Z")
	// Web has 3 of 3.92 CPUs, which carry 39.2 of the node's 53.2 parts.
	expect(t, 0, strings.Fields("cost --by workload "+hour), "$0.1920 from 2026-01-31T14:30:00Z to 2026-01-31T15:30:00Z (1h0m), of which 43.6% was idle",
		"shop/Pod/web  $0.1083  -           -        $0.1083  56.4%", "(total)")
	expect(t, 0, strings.Fields("cost --by pool -o csv "+hour), "2026-01-31T14:30:00Z,2026-01-31T15:30:00Z,default,0.108270,0.000000,0.083730,0.192000\n")
	expect(t, 0, strings.Fields("why cost --from a.jlog --until 2026-01-31T15:00:00Z"), "from $0.000 to $0.192 an hour (+$0.192)", "run of Pod shop/web  +$0.192")
	expect(t, 0, strings.Fields("why cost --from a.jlog -o json --since 2026-01-31T15:00:00Z"), `"cause": "end of Pod shop/web"`, `"perHour": -0.192`)
	expect(t, 0, strings.Fields("why cost "+hour), "stayed at $0.192 an hour")
	for command, want := range map[string]string{
		"cost --by team":              "label=KEY",
		"cost --by label=":            "not the key of a label",
		"cost -o yaml":                "table, json or csv",
		"cost --until 2020-01-01":     "no bill for that range",
		"cost --since 2027-01-01":     "no bill for that range",
		"why cost --until 2020-01-01": "no bill for that range",
		"why cost --since 2027-01-01": "no bill for that range",
	} {
		expect(t, 2, strings.Fields(command+" --from a.jlog"), want)
	}
}

func TestANameIsNeverAFormula(t *testing.T) {
	l := replaytest.New(t).FallBack()
	names := []string{"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "a,=1", "a;=1", "a\n=1", `"=1`}
	for i, name := range names {
		l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: &pb.Pod{
			Uid: fmt.Sprint(i), Namespace: name, NodeName: replaytest.Node, Spec: &pb.PodSpec{Requests: &pb.Resources{CpuMilli: 10}},
		}}})
	}
	l.Wait(time.Hour)
	out := expect(t, 0, []string{"cost", "-o", "csv", "--from", l.File()}, ",'=1+1,")
	records, err := csv.NewReader(strings.NewReader(out)).ReadAll()
	if err != nil || len(records) != len(names)+3 || strings.ContainsAny(out, ";\t\r") {
		t.Fatalf("got %v from\n%s", err, out)
	}
	for _, record := range records {
		if name := record[2]; !strings.ContainsAny(name[:1], "'(ans") || strings.Contains(name, "\n") {
			t.Errorf("a cell holds %q", name)
		}
	}
}

func TestCostBeyondTheLog(t *testing.T) {
	isolate(t)
	server := bustest.Start(t)
	t.Setenv("JOINER_NATS_URL", server.URL())
	expect(t, 0, []string{"replay", twoHours(t).File(), "--into", server.URL()})
	billed(t, "--since 2026-01-01", 0.384, "Nothing is known from before")

	store, err := bus.Connect(server.Config(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	save := func(hoursAgo int, since time.Duration) {
		start := replaytest.Start.Add(-time.Duration(hoursAgo) * time.Hour)
		data, err := bill.Encode(bill.Period{Since: start.Add(since), Until: start.Add(time.Hour), Label: "team", Lines: []bill.Line{
			{Account: bill.Account{Part: bill.Pods, Namespace: "old", Workload: "Job/old", Label: "red"}, Micros: 1_000_000},
		}})
		if err == nil {
			err = store.SaveHour(t.Context(), bus.Hour{Start: start, Data: data})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for hoursAgo := 100; hoursAgo > 2; hoursAgo-- {
		save(hoursAgo, 0)
	}
	if err := store.SaveHour(t.Context(), bus.Hour{Start: replaytest.Start.Add(-2 * time.Hour), Data: []byte("torn")}); err != nil {
		t.Fatal(err)
	}
	save(1, 0)
	save(0, time.Second) // The log has all of this hour and the next, so neither counts twice.
	save(-1, 0)
	billed(t, "--since 2026-01-01", 99.384, "stored hour 2026-01-31T12:00:00Z is damaged", "Nothing is known from 2026-01-31T12:00:00Z to 2026-01-31T13:00:00Z")
	billed(t, "--since 2026-01-30 --until 2026-01-31 --by label=team", 24, `"name": "red"`)
	billed(t, "--since 2026-01-30T00:30:00Z --until 2026-01-30T01:30:00Z --by label=app", 2, "whole hours", "(not kept)", "--cost-label")
	billed(t, "", 0.384)
}
