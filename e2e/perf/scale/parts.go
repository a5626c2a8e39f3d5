package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"joiner.sh/joiner/e2e/perf/scale/cluster"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const mostMiB = 600

func decideLone(ctx context.Context, r *rig) error {
	for _, kind := range []struct {
		name   string
		spread bool
	}{{"a plain pod", false}, {"a pod with a zone spread", true}} {
		var took []float64
		for range 9 {
			d, _, err := r.decideOn(ctx, r.cluster.Lone(kind.spread))
			if err != nil {
				return err
			}
			took = append(took, d.Seconds()*1000)
		}
		r.record(figure{name: "Decision for " + kind.name + ", median ms", value: median(took), most: 10, linear: true})
	}
	return nil
}

// decideOn returns how long the round took that gave a pod a node, and how long the pod waited in all. The pod and its launch are then ended.
func (r *rig) decideOn(ctx context.Context, pending *pb.Event) (took, waited time.Duration, err error) {
	began := time.Now()
	if _, err := r.publish(ctx, pb.Watcher, pending); err != nil {
		return 0, 0, err
	}
	var heard decision
	pod := pending.GetPodUnschedulable()
	err = r.await(ctx, "a decision", func() error {
		heard = r.ear.decision(pod.GetUid())
		if heard.round == nil {
			return errors.New("the pod has no node")
		}
		return nil
	})
	if err == nil {
		_, err = r.publish(ctx, pb.Watcher, cluster.Deleted(pod))
	}
	if err == nil {
		_, err = r.publish(ctx, pb.Launcher, &pb.Event{Body: &pb.Event_LaunchFailed{LaunchFailed: &pb.LaunchFailure{
			LaunchId: heard.launchID, Class: pb.FailureClass_FAILURE_CLASS_PASSING,
		}}})
	}
	return heard.round.GetTook().AsDuration(), heard.at.Sub(began), err
}

// restart gives the new scheduler a checkpoint and, as its tail, a whole sync.
func restart(ctx context.Context, r *rig) (err error) {
	if r.scheduler.earlierPeak, err = r.scheduler.peak(); err != nil {
		return err
	}
	r.scheduler.kill()
	if _, err := r.publish(ctx, pb.Watcher, r.cluster.Sync(pb.Watcher)...); err != nil {
		return err
	}
	began := time.Now()
	if err := r.startScheduler(ctx); err != nil {
		return err
	}
	took := time.Since(began)
	cpu, err := r.scheduler.metric(ctx, cpuSeconds)
	if err != nil {
		return err
	}
	r.record(figure{name: "Restart to Ready, s", value: took.Seconds(), most: 10}, figure{name: "Its CPU time, s", value: cpu, linear: true})
	return r.awaitBusy(ctx)
}

func burst(ctx context.Context, r *rig) error {
	sizes, err := r.ear.conn.Subscribe("joiner."+clusterName+".watcher.>", r.ear.weigh)
	if err = errors.Join(err, r.ear.conn.Flush()); err != nil {
		return err
	}
	defer func() { _ = sizes.Unsubscribe() }()
	pods := r.cluster.Burst(r.scaled(20_000))
	began, before := time.Now(), r.ear.heard().pods
	if _, err := r.publish(ctx, pb.Watcher, pods...); err != nil {
		return err
	}
	err = r.await(ctx, "the burst to be planned", func() error {
		if planned := r.ear.heard().pods - before; planned < len(pods) {
			return fmt.Errorf("%d of %d pods have a node", planned, len(pods))
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.record(figure{name: "Burst, pods", value: float64(len(pods))},
		figure{name: "Until each has a planned node, s", value: time.Since(began).Seconds(), linear: true},
		figure{name: "Largest message, KiB", value: float64(r.ear.heard().largestMessage) / 1024, most: float64(r.ear.conn.MaxPayload()) / 1024})
	return nil
}

func peak(_ context.Context, r *rig) error {
	mib, err := r.scheduler.peak()
	if err == nil {
		r.record(figure{name: "Scheduler's peak over the whole run, MiB", value: mib, most: mostMiB, linear: true},
			figure{name: "Moves planned meanwhile", value: float64(r.ear.heard().moves)})
	}
	return err
}
