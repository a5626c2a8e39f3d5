package simulate_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/history/simulate"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const header = "seconds,action,workload,value\n"

func TestATimelineAsPeopleSaveIt(t *testing.T) {
	for name, text := range map[string]string{
		"plain":         header + "0,scale,a/b,3\n1.5,restart,a/b,\n3600,end,,\n",
		"from Excel":    "\uFEFFSeconds;Action;Workload;Value\r\n0;Scale;a/b;3\r\n;;;\r\n1.5;restart;a/b;\r\n3600;END;;",
		"from pandas":   ",value,seconds,action,workload\n0,3.0,0.0,scale,a/b\n1,,1.5,restart,a/b\n2,,3.6e+03,end,\n",
		"typed by hand": "seconds, action, workload, value\n\n0, scale, a/b, 3\n1.5, restart, a/b\n3600, end\n",
	} {
		var got []string
		for _, s := range must(simulate.ReadTimeline(name, strings.NewReader(text)))(t) {
			got = append(got, fmt.Sprintf("%s %s %s %d", s.At, s.Action, s.Target, s.Value))
		}
		if want := "0s scale a/b 3; 1.5s restart a/b 0; 1h0m0s end  0"; strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %s", name, got, want)
		}
	}
}

func TestBadTimelines(t *testing.T) {
	for want, text := range map[string]string{
		"t.csv: the file is empty":                    "",
		"line 1: there is no column seconds":          "0,scale,a/b,3\n",
		"line 1: column value appears twice":          "seconds,action,workload,value,value\n",
		"line 2: 5 values for 4 columns":              header + "0,scale,a/b,1,000\n",
		`line 3: column seconds: "3.600"`:             header + "\n3.600,end,,\n",
		`column seconds: "-1"`:                        header + "-1,end,,\n",
		`column seconds: "NaN"`:                       header + "NaN,end,,\n",
		"past the limit of 366 days":                  header + "1767225600,end,,\n",
		`column action: "arrive" must be scale`:       header + "0,arrive,a/b,\n",
		`"" must be a whole number of replicas`:       header + "0,scale,a/b,\n",
		`"-5" must be a whole number of seconds`:      header + "0,run,a/b,-5\n",
		`"9999999999999" must be a whole number`:      header + "0,darken,a,9999999999999\n",
		"line 3: second 5 is before that of the line": header + "9,restart,a/b,\n5,end,,\n",
		"line 3: comes after the end":                 header + "9,end,,\n9,restart,a/b,\n",
		"past the limit of 1000000 steps":             header + strings.Repeat("0,image\n", 1_000_001),
		"over 64 MiB":                                 strings.Repeat("\n", 64<<20+1),
	} {
		if _, err := simulate.ReadTimeline("t.csv", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzTimeline(f *testing.F) {
	f.Add(header + "0,scale,a/b,3\n1.5,interrupt,*:*:*,\n60,end,,\n")
	f.Fuzz(func(t *testing.T, text string) {
		steps, err := simulate.ReadTimeline("t.csv", strings.NewReader(text))
		if err != nil && !strings.HasPrefix(err.Error(), "t.csv: ") {
			t.Errorf("the error does not name its file: %v", err)
		}
		for i, s := range steps {
			if s.At < 0 || s.At > simulate.MaxDuration || s.Value < 0 || i > 0 && s.At < steps[i-1].At {
				t.Errorf("step %d is %+v", i, s)
			}
		}
	})
}

const spotHeader = "name,spot_discount_percent,interrupted_percent_per_month\n"

func TestASpotMarket(t *testing.T) {
	m := must(simulate.ReadSpotMarket("s.csv", strings.NewReader(spotHeader+"m5.large,75,5-10\nm5.xlarge,0,20+\nc5.large,50%,\"2,5\"\n")))(t)
	for name, want := range map[string]float64{"m5.large": 0.075, "m5.xlarge": 0.25, "c5.large": 0.025} {
		if math.Abs(m.Interruptions[name]-want) > 1e-9 {
			t.Errorf("%s is interrupted at %v a month, want %v", name, m.Interruptions[name], want)
		}
	}
	w := input(t, spot, "").World
	if unlisted := m.Price(w); unlisted != len(w.Types)-3 {
		t.Errorf("%d of %d types are unlisted", unlisted, len(w.Types))
	}
	for name, want := range map[string]int64{"m5.large": 24_000, "m5.xlarge": 192_000, "m5.2xlarge": 153_600} {
		if got := model.ListedPrice(w.Types[name], &pb.Offering{Zone: "us-east-1b", CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT}); got != want {
			t.Errorf("spot %s costs %d, want %d", name, got, want)
		}
	}
	for want, text := range map[string]string{
		"no instance types":         "",
		"line 2: column name":       "total,5,5\n",
		"line 3: column name":       "m5.large,5,5\nm5.large,5,5\n",
		"from 0 to under 100":       "m5.large,100,5\n",
		`"10-May" must be a number`: "m5.large,5,10-May\n",
	} {
		if _, err := simulate.ReadSpotMarket("s.csv", strings.NewReader(spotHeader+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
