package simulate

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/model/csvfile"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// maxSpotBytes is hundreds of times the size of a table of all of EC2.
	maxSpotBytes = 16 << 20
	// openBand is what a band such as 20+ is taken to mean, as a multiple of its start. AWS does not say where it ends.
	openBand = 1.25
)

// SpotMarket holds what is known of some instance types' spot instances, by the type's name.
type SpotMarket struct {
	// Discounts are shares of the on-demand price. Interruptions is as in Options.
	Discounts, Interruptions map[string]float64
}

// ReadSpotMarket parses a CSV with the columns name, spot_discount_percent and interrupted_percent_per_month. Errors call the file name.
func ReadSpotMarket(name string, r io.Reader) (SpotMarket, error) {
	m := SpotMarket{Discounts: map[string]float64{}, Interruptions: map[string]float64{}}
	records, err := csvfile.Open(r, "a table of spot rates", maxSpotBytes)
	if err == nil {
		err = records.Each([]string{"name", "spot_discount_percent", "interrupted_percent_per_month"}, func(values []string, _ int) error {
			return m.add(strings.ToLower(values[0]), values[1], values[2])
		})
	}
	if err == nil && len(m.Discounts) == 0 {
		err = errors.New("no instance types follow the line that names the columns")
	}
	if err != nil {
		return SpotMarket{}, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}

func (m SpotMarket) add(name, discount, interrupted string) error {
	if !strings.Contains(name, ".") {
		return fmt.Errorf("column name: %.80q is not a name like m5.large", name)
	}
	if _, twice := m.Discounts[name]; twice {
		return fmt.Errorf("column name: %.80q is on an earlier line too", name)
	}
	off, ok := parsePercent(discount)
	if !ok || off >= 1 {
		return fmt.Errorf("column spot_discount_percent: %.80q must be a number from 0 to under 100", discount)
	}
	rate, ok := parseBand(interrupted)
	if !ok {
		return fmt.Errorf("column interrupted_percent_per_month: %.80q must be a number, or a band such as 5-10 or 20+", interrupted)
	}
	m.Discounts[name], m.Interruptions[name] = off, rate
	return nil
}

func parsePercent(text string) (share float64, ok bool) {
	// Spreadsheets that separate with semicolons write a decimal comma.
	text = strings.Replace(strings.TrimSpace(strings.TrimSuffix(text, "%")), ",", ".", 1)
	percent, err := strconv.ParseFloat(text, 64)
	return percent / 100, err == nil && decimal.MatchString(text)
}

// parseBand takes a band to mean its middle.
func parseBand(text string) (share float64, ok bool) {
	if start, open := strings.CutSuffix(text, "+"); open {
		share, ok = parsePercent(start)
		return share * openBand, ok
	}
	if share, ok = parsePercent(text); ok {
		return share, true
	}
	start, end, _ := strings.Cut(text, "-")
	low, lowOK := parsePercent(start)
	high, highOK := parsePercent(end)
	return (low + high) / 2, lowOK && highOK && low <= high
}

// Price gives the types that the market lists their spot prices, and returns how many of the world's types it does not list.
func (m SpotMarket) Price(w *world.World) (unlisted int) {
	var events []*pb.Event
	for _, old := range world.Sorted(w.Types) {
		off, listed := m.Discounts[old.GetName()]
		if !listed {
			unlisted++
			continue
		}
		t, onDemand := proto.CloneOf(old), int64(0)
		for _, price := range t.GetPrices() {
			if price.GetCapacityType() == pb.CapacityType_CAPACITY_TYPE_ON_DEMAND {
				onDemand = price.GetMicros()
			}
		}
		for _, price := range t.GetPrices() {
			if price.GetCapacityType() == pb.CapacityType_CAPACITY_TYPE_SPOT {
				price.Micros = max(int64(float64(onDemand)*(1-off)+0.5), 1)
			}
		}
		events = append(events, &pb.Event{Body: &pb.Event_TypeUpdated{TypeUpdated: t}})
	}
	w.Apply(pb.Entry{Epoch: w.Epoch, Sequence: w.Sequence + 1, Time: w.Time, Publisher: pb.Launcher, Events: events})
	return unlisted
}
