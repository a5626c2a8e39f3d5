package ec2sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
)

// Restore takes up the account in a file that Keep wrote, if there is one. Call it before serving.
func (s *Simulator) Restore(file string) error {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		s.cloud(func(c *cloud.Cloud, _ time.Time) { err = c.Restore(data) })
	}
	if err != nil {
		return fmt.Errorf("restore the account from %s: %w: delete that file to start with an empty one", file, err)
	}
	return nil
}

// Keep writes the account to a file at an interval, and once more when ctx ends.
func (s *Simulator) Keep(ctx context.Context, file string, interval time.Duration) (err error) {
	var written, data []byte
	for last := false; !last; written = data {
		select {
		case <-ctx.Done():
			last = true
		case <-time.After(interval):
		}
		s.cloud(func(c *cloud.Cloud, _ time.Time) { data, err = c.Save() })
		if err == nil && !bytes.Equal(data, written) {
			if err = os.WriteFile(file+".new", data, 0o600); err == nil {
				err = os.Rename(file+".new", file)
			}
		}
		if err != nil {
			return fmt.Errorf("save the account: %w", err)
		}
	}
	return nil
}
