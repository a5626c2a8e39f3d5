package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"

	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/history/replay"
)

// Replay records a stack's log at path, and fails unless every round in that file is decided the same again.
func Replay(ctx context.Context, addresses stack.Addresses, path string) error {
	if err := Record(ctx, addresses, path); err != nil {
		return fmt.Errorf("record the log: %w", err)
	}
	source, err := replay.File(path, recording.DefaultLimit)
	if err != nil {
		return err
	}
	verdict, err := source.Verify(ctx, replay.Range{})
	switch err = errors.Join(err, source.Damage(), source.Close()); {
	case err != nil:
		return fmt.Errorf("replay %s: %w", path, err)
	case verdict.Divergence != nil:
		return fmt.Errorf("replay %s: %s", path, verdict.Divergence)
	case verdict.Messages == 0 || verdict.Skipped > 0:
		return fmt.Errorf("replay %s: it read %d messages and skipped %d rounds", path, verdict.Messages, verdict.Skipped)
	}
	return nil
}

// Record writes a stack's whole log to path.
func Record(ctx context.Context, addresses stack.Addresses, path string) error {
	connection, err := connect(addresses)
	if err != nil {
		return err
	}
	defer connection.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = replay.Log(connection, addresses.Cluster).Record(ctx, replay.Range{}, file)
	return errors.Join(err, file.Close())
}
