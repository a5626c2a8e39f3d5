package metrics

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/service"
)

// keepInterval is how often the keeper looks for an hour to store. An attempt can read hours of the log, so a failed one is not repeated at once.
const keepInterval = 5 * time.Minute

// keeper stores what each hour cost. It asks the store for the latest hour, and reads the log from there with a world of
// its own. So it holds nothing between two hours, a restart loses nothing that the log still has, and replicas need no lease.
type keeper struct {
	bus    *bus.Bus
	source *replay.Source
	label  string
	log    *slog.Logger
	// storedUntil is the end of the latest stored hour.
	storedUntil prometheus.Gauge
}

func newStoredUntil() prometheus.Gauge {
	return prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "joiner_cost_stored_until_timestamp_seconds", Help: "The end of the latest hour in the store of hourly costs, or 0.",
	})
}

func newKeeper(env *service.Env, label string) *keeper {
	k := &keeper{bus: env.Bus, source: replay.Log(env.Bus, env.Options.Bus.Cluster), label: label, log: env.Log, storedUntil: newStoredUntil()}
	env.Registry.MustRegister(k.storedUntil)
	return k
}

func (k *keeper) run(ctx context.Context) {
	ticker := time.NewTicker(keepInterval)
	defer ticker.Stop()
	for {
		// The follower already reports a log that is missing or out of reach.
		err := k.keep(ctx, time.Now())
		if err != nil && ctx.Err() == nil && !errors.Is(err, bus.ErrNoLog) && !errors.Is(err, bus.ErrUnreachable) {
			k.log.Warn("could not store the hourly costs, and will try again", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// keep stores the hours that have ended since the latest stored one.
func (k *keeper) keep(ctx context.Context, now time.Time) error {
	info, err := k.bus.Info(ctx)
	if err != nil || info.Replayed {
		return err
	}
	hours, err := k.bus.StoredHours(ctx)
	if err != nil {
		return err
	}
	var next time.Time
	for _, hour := range hours {
		// An hour that a wrong clock put in the future must not hold up all those before it.
		if hour.Before(now) {
			next = hour.Add(time.Hour)
			k.storedUntil.Set(float64(next.Unix()))
		}
	}
	if now.Before(next.Add(time.Hour)) || now.Before(info.FirstTime.Truncate(time.Hour).Add(time.Hour)) {
		return nil
	}
	return k.source.Hours(ctx, next, k.label, func(period bill.Period) error {
		data, err := bill.Encode(period)
		if err != nil {
			return err
		}
		if err := k.bus.SaveHour(ctx, bus.Hour{Start: period.Since.Truncate(time.Hour), Data: data}); err != nil {
			return err
		}
		k.storedUntil.Set(float64(period.Until.Unix()))
		return nil
	})
}
