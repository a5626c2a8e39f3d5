package main

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"joiner.sh/joiner/e2e/stack"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	eventsPerSecond = 5000
	// batchInterval is the watcher's default.
	batchInterval = 10 * time.Millisecond
)

// churn publishes as the watcher does: all that has happened since its last publish, and then a pause.
// Events happen at a steady rate, however slow that is. It tells sent of each publish, and when the next event happens.
func (r *rig) churn(ctx context.Context, length time.Duration, sent func(sequence uint64, next time.Time)) (last uint64, err error) {
	gap := time.Second / time.Duration(r.scaled(eventsPerSecond))
	began := time.Now()
	for done, total := 0, int(length/gap); done < total; {
		if err := stack.Endure(ctx, batchInterval); err != nil {
			return 0, err
		}
		due := min(int(time.Since(began)/gap), total)
		if due == done {
			continue
		}
		if last, err = r.publish(ctx, pb.Watcher, r.cluster.Churn(due-done)...); err != nil {
			return 0, err
		}
		done = due
		sent(last, began.Add(time.Duration(done)*gap))
	}
	return last, nil
}

// mark says that a reader that has folded a message has every event that happened before a time.
type mark struct {
	sequence uint64
	before   time.Time
}

// flow samples the age of the oldest event that the scheduler has not folded, be it in the log yet or not.
func flow(ctx context.Context, r *rig) error {
	const length = 30 * time.Second
	cpuBefore, err := r.scheduler.metric(ctx, cpuSeconds)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var worst time.Duration
	marks, ended := []mark{{before: time.Now()}}, false
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := r.churn(running, length, func(sequence uint64, next time.Time) {
			mu.Lock()
			defer mu.Unlock()
			marks = append(marks, mark{sequence, next})
		})
		mu.Lock()
		defer mu.Unlock()
		ended = true
		return err
	})
	group.Go(func() error {
		for caughtUp := false; !caughtUp; {
			if err := stack.Endure(running, 50*time.Millisecond); err != nil {
				return err
			}
			read, err := r.scheduler.metric(running, readSequence)
			if err != nil {
				return err
			}
			mu.Lock()
			// The age is taken before what was read is dropped, so it errs high, by up to one sample.
			worst = max(worst, time.Since(marks[0].before))
			for len(marks) > 1 && marks[1].sequence <= uint64(read) {
				marks = marks[1:]
			}
			caughtUp = ended && len(marks) == 1
			mu.Unlock()
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	cpu, err := r.scheduler.metric(ctx, cpuSeconds)
	r.record(figure{name: "Flow, events a second", value: float64(r.scaled(eventsPerSecond))},
		figure{name: "Its worst lag, s", value: worst.Seconds(), most: 1},
		figure{name: "The scheduler's load meanwhile, cores", value: (cpu - cpuBefore) / length.Seconds(), linear: true})
	return err
}
