package bus

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// Clusters lists the clusters that have a log in a NATS. It ignores config.Cluster.
func Clusters(ctx context.Context, config Config, log *slog.Logger) ([]string, error) {
	config.Cluster = "any"
	b, err := Connect(config, log)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	if err := b.Unreachable(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	var clusters []string
	streams := b.js.ListStreams(ctx)
	for info := range streams.Info() {
		if cluster, ok := strings.CutPrefix(info.Config.Name, streamPrefix); ok && info.Config.Metadata[metadataEpoch] != "" {
			clusters = append(clusters, cluster)
		}
	}
	if err := streams.Err(); err != nil {
		return nil, fmt.Errorf("list streams: %w", err)
	}
	slices.Sort(clusters)
	return clusters, nil
}

// Lags returns how many messages NATS has yet to send to each reader, by its Config.Name.
// If several readers have one name it reports the smallest lag, because a stopped reader's consumer remains for a while.
func (b *Bus) Lags(ctx context.Context) (map[string]uint64, error) {
	stream, _, err := b.stream(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, b.config.Timeout)
	defer cancel()
	lags := map[string]uint64{}
	consumers := stream.ListConsumers(ctx)
	for info := range consumers.Info() {
		if lag, seen := lags[info.Config.Description]; !seen || info.NumPending < lag {
			lags[info.Config.Description] = info.NumPending
		}
	}
	if err := consumers.Err(); err != nil {
		return nil, fmt.Errorf("list consumers: %w", err)
	}
	return lags, nil
}
