package replay_test

import (
	"fmt"
	"testing"

	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/story"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Each file is the local stack's own log of a fallback from spot, as the release of its format wrote it.
// They must never be rewritten. Their rounds are not compared, as a later build may decide better.
func TestEveryFormatStillOpensWhole(t *testing.T) {
	kept := map[int]struct {
		messages, events int
		pod              string
	}{
		1: {79, 481, "default/prefers-spot-76b69dbd85-rnptf"},
	}
	for version := 1; version <= recording.Version; version++ {
		want, s := kept[version], open(t, fmt.Sprintf("testdata/v%d.jlog", version))
		c, err := s.Open(t.Context(), replay.Range{})
		must(t, err)
		messages, events := 0, 0
		must(t, c.Each(t.Context(), func(entry pb.Entry) error {
			messages, events = messages+1, events+len(entry.Events)
			for _, event := range story.Events(c.World, entry) {
				if event.Type == story.TypeUnknown || event.Type == story.TypeDamaged {
					t.Errorf("version %d: #%d is %s", version, entry.Sequence, event.Type)
				}
			}
			return nil
		}))
		c.Close()
		if messages != want.messages || events != want.events || s.Damage() != nil {
			t.Errorf("version %d: read %d messages and %d events (%v), want %+v", version, messages, events, s.Damage(), want)
		}
		told := why(t, s, story.KindPod, want.pod, 0)
		if _, relaxations := plot(told); relaxations != 1 || told.Choice == nil || told.Choice.CapacityType != "on-demand" {
			t.Errorf("version %d: the story is %+v", version, told)
		}
	}
}
