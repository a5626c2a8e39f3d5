package cloud

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/aws/catalog"
)

var start = time.Unix(1_800_000_000, 0)

func withTemplate(t *testing.T, s Settings) *Cloud {
	s.Catalog = catalog.Bundled()
	c := New(s)
	data := TemplateData{ImageID: c.knownImages(Query{})[0].ID, InstanceType: "m5.large", Interfaces: []Interface{{SubnetID: subnets[0].ID}}}
	if _, err := c.CreateLaunchTemplate(start, TemplateRequest{Name: "nodes", Data: data}); err != nil {
		t.Fatal(err)
	}
	return c
}

func launch(t *testing.T, c *Cloud, now time.Time, count int) []string {
	result, err := c.CreateFleet(now, FleetRequest{
		Idempotency: Idempotency{Token: strconv.FormatInt(now.Unix(), 10)}, Type: "instant", Count: count, CapacityType: control.Spot,
		Configs: []FleetConfig{{Template: TemplateRef{Name: "nodes"}, Version: "1"}},
	})
	if err != nil || len(result.Failed) > 0 {
		t.Fatal(result, err)
	}
	return result.Launched[0].InstanceIDs
}

func TestChurnLeavesBoundedState(t *testing.T) {
	c, now := withTemplate(t, Settings{ForgetAfter: time.Hour}), start
	// Three at a time uses more addresses than a subnet has.
	for range maxTokens + 1000 {
		now = now.Add(2 * time.Second)
		if _, err := c.TerminateInstances(now, launch(t, c, now, 3), false); err != nil {
			t.Fatal(err)
		}
		c.RecordCall(control.Call{})
		c.RecordRejection(control.Rejection{})
		c.Forget(now)
	}
	c.Forget(now.Add(time.Hour))
	got := []int{
		len(c.instances), len(c.terminated), len(c.changed), len(c.addresses[subnets[0].ID].taken),
		len(c.fleetTokens.answers), len(c.calls), len(c.rejections.Latest),
	}
	if want := []int{0, 0, 0, 0, maxTokens, maxCalls, maxRejections}; !slices.Equal(got, want) {
		t.Errorf("sizes are %v, want %v", got, want)
	}
}

func TestBootSpreadIsTheSameOnEveryRun(t *testing.T) {
	delays := func(seed int64) (found []time.Duration) {
		c := withTemplate(t, Settings{Seed: seed, BootTime: time.Second, BootSpread: 10 * time.Second})
		for _, id := range launch(t, c, start, 50) {
			found = append(found, c.instances[id].BootsAt.Sub(start))
		}
		return found
	}
	first := delays(1)
	if least, most := slices.Min(first), slices.Max(first); least < time.Second || most > 11*time.Second || most-least < 5*time.Second {
		t.Errorf("boot times run from %s to %s", least, most)
	}
	if !slices.Equal(first, delays(2)) {
		t.Error("boot times depend on the seed")
	}
}
