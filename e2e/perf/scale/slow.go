package main

import (
	"context"
	"errors"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"joiner.sh/joiner/e2e/stack"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// slowReader freezes the scheduler while a minute's flow goes into the log.
func slowReader(ctx context.Context, r *rig) error {
	if err := r.scheduler.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	var last uint64
	var err error
	for i := 0; i < 60 && err == nil; i++ {
		last, err = r.publish(ctx, pb.Watcher, r.cluster.Churn(r.scaled(eventsPerSecond))...)
	}
	if err = errors.Join(err, r.scheduler.Signal(syscall.SIGCONT)); err != nil {
		return err
	}
	began := time.Now()
	if err := r.awaitRead(ctx, last); err != nil {
		return err
	}
	r.record(figure{name: "Slow reader: catching up on a minute's flow, s", value: time.Since(began).Seconds()})
	return r.recordPeaks()
}

// slowNATS freezes all of NATS for nine tenths of each second, while the flow goes on.
func slowNATS(ctx context.Context, r *rig) error {
	const seconds = 10
	signal := func(s syscall.Signal, then time.Duration) (err error) {
		for _, server := range r.servers {
			err = errors.Join(err, server.Signal(s))
		}
		return errors.Join(err, stack.Endure(ctx, then))
	}
	var group errgroup.Group
	group.Go(func() (err error) {
		for i := 0; i < seconds && err == nil; i++ {
			err = errors.Join(signal(syscall.SIGSTOP, 900*time.Millisecond), signal(syscall.SIGCONT, 100*time.Millisecond))
		}
		return err
	})
	began := time.Now()
	last, err := r.churn(ctx, seconds*time.Second, func(uint64, time.Time) {})
	if err = errors.Join(err, group.Wait()); err != nil {
		return err
	}
	if err := r.awaitRead(ctx, last); err != nil {
		return err
	}
	r.record(figure{name: "Slow NATS: catching up after it, s", value: time.Since(began).Seconds() - seconds})
	return r.recordPeaks()
}

func (r *rig) recordPeaks() error {
	scheduler, err := r.scheduler.peak()
	var nats float64
	for _, server := range r.servers {
		mib, readErr := server.peakMiB()
		nats, err = max(nats, mib), errors.Join(err, readErr)
	}
	r.record(figure{name: "The scheduler's peak by then, MiB", value: scheduler, most: mostMiB}, figure{name: "A NATS server's peak by then, MiB", value: nats})
	return err
}
