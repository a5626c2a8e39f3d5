package translate

import (
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"joiner.sh/joiner/internal/model"
)

// overrideCosts reads the annotations by which a pool overrides what a consolidation must save. One that cannot be read has no effect.
func (p *pool) overrideCosts(annotations map[string]string) {
	read := func(name, want string, parse func(string) bool) {
		if text, set := annotations[name]; set && !parse(strings.TrimSpace(text)) {
			p.warnings.add(entry("metadata.annotations", name), "is %.80q, and has no effect: write %s", text, want)
		}
	}
	read(model.AnnotationEvictionCost, "dollars such as 0.01", func(text string) bool {
		micros, err := model.ParseDollars(text)
		if err == nil {
			p.Disruption.EvictionCostMicros = &micros
		}
		return err == nil
	})
	read(model.AnnotationEvictionTime, "a duration such as 30m", func(text string) bool {
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			return false
		}
		p.Disruption.EvictionTime = durationpb.New(d)
		return true
	})
	read(model.AnnotationMinSavingPercent, "a whole number from 0 to 100", func(text string) bool {
		percent, err := strconv.ParseInt(text, 10, 32)
		if err != nil || percent < 0 || percent > 100 {
			return false
		}
		p.Disruption.MinSavingPercent = new(int32(percent))
		return true
	})
}
