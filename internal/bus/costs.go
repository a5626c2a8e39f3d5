package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// The store of hourly costs is a stream apart from the log, so that it outlives the log's retention and its epochs.
// Each hour has a subject of its own, and the first message there is the one that counts.
const (
	// costsMaxAge is the longest that 13 months can be, so that a month can be compared with the same one a year before.
	costsMaxAge = 397 * 24 * time.Hour
	// costsMaxBytes leaves 27 KiB for each of those hours. Past it, the oldest go first.
	costsMaxBytes = 256 << 20
	// hoursAtOnce hides the delay of a port-forward, as each hour is one request.
	hoursAtOnce = 32
	hourLayout  = "2006-01-02T15"
)

// Hour is the stored form of what one hour cost.
type Hour struct {
	Start time.Time
	// Data is nil if what is stored under the hour is not from SaveHour.
	Data []byte
}

// No cluster's log can have this name, as theirs start with streamPrefix.
func (b *Bus) costsName() string   { return "COSTS_" + b.streamName() }
func (b *Bus) costsPrefix() string { return "joiner-costs." + b.config.Cluster + "." }

func (b *Bus) hourSubject(start time.Time) string {
	return b.costsPrefix() + start.UTC().Format(hourLayout)
}

func (b *Bus) costs(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, b.config.Timeout)
	defer cancel()
	stream, err := b.js.Stream(ctx, b.costsName())
	if errors.Is(err, context.DeadlineExceeded) {
		// NATS does not answer a request that its permissions forbid.
		err = fmt.Errorf("%w: check that NATS has the permissions of this release's chart", err)
	}
	if err != nil {
		return nil, fmt.Errorf("look up stream %s: %w", b.costsName(), err)
	}
	return stream, checkPlain(stream.CachedInfo().Config, b.costsPrefix()+"*")
}

// StoredHours lists the starts of the hours in the store, oldest first.
func (b *Bus) StoredHours(ctx context.Context) ([]time.Time, error) {
	stream, err := b.costs(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := b.transfer(ctx)
	defer cancel()
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(b.costsPrefix()+"*"))
	if err != nil {
		return nil, fmt.Errorf("list the stored hours: %w", err)
	}
	var hours []time.Time
	for subject := range info.State.Subjects {
		if start, err := time.Parse(hourLayout, strings.TrimPrefix(subject, b.costsPrefix())); err == nil {
			hours = append(hours, start)
		}
	}
	slices.SortFunc(hours, time.Time.Compare)
	return hours, nil
}

// LoadHours yields hours that StoredHours listed, in the order given. It passes over one that has expired since.
func (b *Bus) LoadHours(ctx context.Context, starts []time.Time, yield func(Hour) error) error {
	if len(starts) == 0 {
		return nil
	}
	stream, err := b.costs(ctx)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(starts, hoursAtOnce) {
		messages, err := b.firstMessages(ctx, stream, some)
		if err != nil {
			return err
		}
		for i, msg := range messages {
			if msg == nil {
				continue
			}
			hour := Hour{Start: some[i]}
			if fromWriter(msg.Header) {
				hour.Data = msg.Data
			}
			if err := yield(hour); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Bus) firstMessages(ctx context.Context, stream jetstream.Stream, starts []time.Time) ([]*jetstream.RawStreamMsg, error) {
	ctx, cancel := b.transfer(ctx)
	defer cancel()
	messages := make([]*jetstream.RawStreamMsg, len(starts))
	var reading errgroup.Group
	for i, start := range starts {
		reading.Go(func() (err error) {
			messages[i], err = stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(b.hourSubject(start)))
			if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
				return fmt.Errorf("read the stored hour %s: %w", start.Format(time.RFC3339), err)
			}
			return nil
		})
	}
	return messages, reading.Wait()
}

// SaveHour stores an hour, and creates the store if it is missing. An hour that is there already stays as it is,
// so any number of replicas may save the same one.
func (b *Bus) SaveHour(ctx context.Context, hour Hour) error {
	_, err := b.costs(ctx)
	ctx, cancel := context.WithTimeout(ctx, b.config.Timeout)
	defer cancel()
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = b.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: b.costsName(), Description: "Joiner's hourly costs", Subjects: []string{b.costsPrefix() + "*"},
			Storage: jetstream.FileStorage, Replicas: b.config.Replicas, MaxAge: costsMaxAge, MaxBytes: costsMaxBytes, DenyDelete: true,
		})
	}
	if err == nil {
		_, err = b.js.Publish(ctx, b.hourSubject(hour.Start), hour.Data, jetstream.WithMsgID(NewID()), jetstream.WithExpectLastSequencePerSubject(0))
	}
	if refused, ok := errors.AsType[*jetstream.APIError](err); ok && refused.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return nil
	}
	if err != nil {
		return fmt.Errorf("store the hour %s: %w", hour.Start.Format(time.RFC3339), err)
	}
	return nil
}
