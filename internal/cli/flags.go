package cli

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/story"
)

// point is the value of --since, --until or --at.
type point struct{ replay.Point }

func (p *point) String() string {
	if p.IsZero() {
		return ""
	}
	return p.Point.String()
}

func (*point) Type() string { return "SEQ|TIME" }

func (p *point) Set(value string) error {
	if sequence, err := strconv.ParseUint(strings.TrimPrefix(value, "#"), 10, 63); err == nil && sequence > 0 {
		p.Point = replay.Point{Sequence: sequence}
		return nil
	}
	if ago, err := time.ParseDuration(value); err == nil && ago >= 0 && value != "0" {
		p.Point = replay.Point{Time: time.Now().Add(-ago).UTC()}
		return nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(value, "d"), 10, 16); err == nil && days > 0 {
		p.Point = replay.Point{Time: time.Now().UTC().AddDate(0, 0, -int(days))}
		return nil
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		if t, err := time.Parse(layout, value); err == nil && !t.IsZero() {
			p.Point = replay.Point{Time: t.UTC()}
			return nil
		}
	}
	return errors.New("must be a sequence from 1, a time such as 2026-01-31T14:05:00Z or 2026-01-31, or how long ago, such as 30m or 7d")
}

// rangeOptions are --since and --until.
type rangeOptions struct{ since, until point }

func (o *rangeOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&o.since, "since", "start at this sequence, RFC 3339 time, or time ago such as 30m")
	cmd.Flags().Var(&o.until, "until", "stop after this sequence, RFC 3339 time, or time ago")
}

func (o *rangeOptions) get() (replay.Range, error) {
	since, until := o.since.Point, o.until.Point
	if until.Sequence > 0 && since.Sequence > until.Sequence || !until.Time.IsZero() && since.Time.After(until.Time) {
		return replay.Range{}, errors.New("--since is later than --until")
	}
	return replay.Range{Since: since, Until: until}, nil
}

// size is a number of bytes, written as Kubernetes writes them.
type size int64

func (s *size) String() string { return resource.NewQuantity(int64(*s), resource.BinarySI).String() }

func (*size) Type() string { return "size" }

func (s *size) Set(value string) error {
	quantity, err := resource.ParseQuantity(value)
	if err != nil || quantity.CmpInt64(1<<20) < 0 || quantity.CmpInt64(1<<50) > 0 {
		return errors.New("must be from 1Mi to 1Pi")
	}
	*s = size(quantity.Value())
	return nil
}

func addStaleAfter(cmd *cobra.Command, value *time.Duration) {
	cmd.Flags().DurationVar(value, "stale-after", story.DefaultStaleAfter, "count a service as silent after this long without a heartbeat")
}

var podUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// podName puts a bare name in the default namespace, as kubectl does. A UID stays as it is.
func podName(name string) string {
	if strings.Contains(name, "/") || podUID.MatchString(name) {
		return name
	}
	return "default/" + name
}
