package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"joiner.sh/joiner/e2e/stack"
)

// Two of the scheduler's series.
const (
	readSequence = "joiner_log_read_sequence"
	cpuSeconds   = "process_cpu_seconds_total"
)

type scheduler struct {
	process
	address string
	// earlierPeak is the most MiB that a process before this one had resident.
	earlierPeak float64
}

// startScheduler returns when it is Ready.
func (r *rig) startScheduler(ctx context.Context) (err error) {
	r.scheduler.process, err = r.start(stack.Scheduler, "scheduler", "--cluster="+clusterName, "--nats-url="+strings.Join(r.urls, ","),
		"--listen="+r.scheduler.address, fmt.Sprint("--stream-replicas=", replicas), "--pprof",
		// No steward carries a move out, so each is soon called off, and the next search starts.
		"--move-timeout=3s", "--checkpoint-interval=20s",
		// The log has no launch of these instances, so nothing would be retired for this long.
		"--registration-timeout=1s")
	if err != nil {
		return err
	}
	return r.await(ctx, "the scheduler to be Ready", func() error {
		_, err := r.scheduler.get(ctx, "/readyz")
		return err
	})
}

// awaitBusy waits for the scheduler to plan a move and to save a checkpoint, from now on.
func (r *rig) awaitBusy(ctx context.Context) error {
	since, moves := time.Now(), r.ear.heard().moves
	return r.await(ctx, "a move and a checkpoint", func() error {
		if r.ear.heard().moves == moves {
			return errors.New("no move was planned")
		}
		return r.checkpointed(ctx, since)
	})
}

func (r *rig) checkpointed(ctx context.Context, since time.Time) error {
	log, err := r.bus.Info(ctx)
	if err != nil {
		return err
	}
	saved, err := r.bus.Checkpoints(ctx, log)
	if err == nil && (len(saved) == 0 || saved[len(saved)-1].SavedAt.Before(since)) {
		err = errors.New("no checkpoint was saved")
	}
	return err
}

// awaitRead waits until the scheduler has folded a message.
func (r *rig) awaitRead(ctx context.Context, sequence uint64) error {
	return r.await(ctx, "the scheduler to catch up", func() error {
		read, err := r.scheduler.metric(ctx, readSequence)
		if err == nil && uint64(read) < sequence {
			err = fmt.Errorf("it has read %.0f of %d messages", read, sequence)
		}
		return err
	})
}

func (s *scheduler) get(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Accept-Encoding", "identity") // or the scheduler spends its time compressing
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, body)
	}
	return string(body), err
}

func (s *scheduler) metric(ctx context.Context, name string) (float64, error) {
	page, err := s.get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	return field(page, name)
}

// peak is the most MiB that any of the rig's schedulers has had resident.
func (s *scheduler) peak() (float64, error) {
	own, err := s.peakMiB()
	return max(own, s.earlierPeak), err
}
