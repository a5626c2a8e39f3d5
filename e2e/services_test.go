package e2e_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

func TestServicesStartInAnyOrderAndStopCleanly(t *testing.T) {
	ctx := empty(t, nil)
	must(t, shared.Apply(ctx, scenario.Manifest("provisioner.yaml"), scenario.Manifest("prefers-spot.yaml")))

	// Each starts before all that it needs, and is alive but not ready.
	services := stack.Services()
	slices.Reverse(services)
	for _, service := range services {
		must(t, shared.Spawn(service))
		url := shared.Addresses.Services[service]
		must(t, scenario.Await(ctx, string(service)+" to be alive", func(ctx context.Context) error {
			_, err := stack.Get(ctx, url+"/healthz")
			return err
		}))
		if _, err := stack.Get(ctx, url+"/readyz"); err == nil {
			t.Errorf("%s is ready without NATS", service)
		}
	}
	must(t, shared.Start(ctx, stack.NATS))
	must(t, shared.Start(ctx, stack.EC2Sim))
	must(t, shared.WaitReady(ctx, services...))
	_, err := watch(t, ctx).AwaitPods(ctx, 1, corev1.PodRunning, scenario.FallbackApp)
	must(t, err)

	for _, service := range services {
		url := shared.Addresses.Services[service]
		if page, err := stack.Get(ctx, url+"/metrics"); err != nil || !strings.Contains(page, "go_goroutines") {
			t.Errorf("%s serves no metrics of its own (error: %v)", service, err)
		}
		if _, err := stack.Get(ctx, url+"/debug/pprof/"); err == nil {
			t.Errorf("%s serves pprof without --pprof", service)
		}
		if err := shared.Stop(service); err != nil {
			t.Error(err)
		}
	}
}

func TestServicesStopCleanlyWhileWaitingForNATS(t *testing.T) {
	profiled := flags{}
	for _, service := range stack.Services() {
		profiled[service] = []string{"--pprof"}
	}
	ctx := empty(t, profiled)
	must(t, shared.Spawn(stack.Services()...))
	for _, service := range stack.Services() {
		must(t, scenario.Await(ctx, string(service)+" to serve pprof", func(ctx context.Context) error {
			_, err := stack.Get(ctx, shared.Addresses.Services[service]+"/debug/pprof/")
			return err
		}))
		if err := shared.Stop(service); err != nil {
			t.Error(err)
		}
	}
}
