// Command stack runs the local stack, as processes or in containers. The Makefile calls it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"joiner.sh/joiner/e2e/stack"
)

func main() {
	root := &cobra.Command{
		Use:               "stack",
		Short:             "Run Joiner with NATS, a Kubernetes control plane and a simulated EC2",
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	add := func(use, short string, arguments int, run func(context.Context, []string) error) {
		root.AddCommand(&cobra.Command{
			Use: use, Short: short, Args: cobra.ExactArgs(arguments),
			RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
		})
	}
	add("build", "Build every part", 0, func(ctx context.Context, _ []string) error {
		return stack.Build(ctx, os.Stdout, stack.Parts()...)
	})
	add("build-kubernetes", "Build only the control plane", 0, func(ctx context.Context, _ []string) error {
		return stack.Build(ctx, os.Stdout, stack.APIServer)
	})
	add("dev", "Run the stack as processes until Ctrl-C", 0, dev)
	add("up", "Start the stack in containers", 0, up)
	add("down", "Remove the containers and their data", 0, down)
	add("credentials DIR SERVER", "Write certificates, a token and a kubeconfig (a step of up)", 2, func(_ context.Context, args []string) error {
		return stack.WriteCredentials(args[0], args[1])
	})
	add("passwords DIR", "Write each service's NATS password, and the server's config (a step of up)", 1, func(_ context.Context, args []string) error {
		return stack.WritePasswords(args[0])
	})
	add("install KUBECONFIG", "Apply the CRDs and the default node class (a step of up)", 1, install)
	root.AddCommand(runningCommands()...)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func dev(ctx context.Context, _ []string) error {
	root, err := stack.Root()
	if err != nil {
		return err
	}
	if err := stack.Build(ctx, os.Stdout, stack.Parts()...); err != nil {
		return err
	}
	fmt.Println("starting the stack")
	s, err := stack.Start(ctx, stack.Options{Dir: filepath.Join(root, "bin", "dev")})
	if err != nil {
		return err
	}
	defer s.Close()
	welcome(s.Addresses, "bin/dev/logs", "Ctrl-C stops everything.")

	// The rest stay up when one ends, since killing a service is a thing to try.
	healthy, cancel := s.WhileHealthy(ctx)
	defer cancel()
	if <-healthy.Done(); ctx.Err() == nil {
		fmt.Printf("\n%v\n\nThe other parts still run. Ctrl-C stops them.\n", context.Cause(healthy))
	}
	<-ctx.Done()
	fmt.Println("\nstopping the stack")
	return nil
}

func compose(ctx context.Context) (*stack.Compose, error) {
	root, err := stack.Root()
	if err != nil {
		return nil, err
	}
	return stack.NewCompose(ctx, filepath.Join(root, "bin", "compose"))
}

func up(ctx context.Context, _ []string) error {
	c, err := compose(ctx)
	if err != nil {
		return err
	}
	// The control plane's binary is the host's kubectl too.
	if err := stack.Build(ctx, os.Stdout, stack.APIServer); err != nil {
		return err
	}
	client, err := c.Up(ctx, os.Stdout)
	if err != nil {
		return err
	}
	welcome(client.Addresses, c.CommandLine()+" logs -f", "`make down` removes the containers and their data.")
	return nil
}

func down(ctx context.Context, _ []string) error {
	c, err := compose(ctx)
	if err != nil {
		return err
	}
	return c.Down(ctx, os.Stdout)
}

func install(ctx context.Context, args []string) error {
	client, err := stack.Connect(stack.Addresses{Kubeconfig: args[0]})
	if err != nil {
		return err
	}
	return client.Install(ctx)
}

func welcome(a stack.Addresses, logs, ending string) {
	row := func(name, value string) { fmt.Printf("  %-12s %s\n", name, value) }
	fmt.Printf("\nThe stack is up, as cluster %q.\n\n", a.Cluster)
	row("kubeconfig", a.Kubeconfig)
	row("Kubernetes", a.APIServer)
	row("NATS", a.NATSURL)
	row("ec2sim", a.EC2URL)
	for _, service := range stack.Services() {
		row(string(service), a.Services[service])
	}
	row("logs", logs)
	fmt.Printf(`
Things to try, from the checkout:

  export KUBECONFIG=%q

  # Take spot away, then run a pod that prefers it.
  curl %s/sim/outages -d '{"capacityType": "spot"}'
  bin/kubectl apply -f e2e/scenario/manifests/provisioner.yaml -f e2e/scenario/manifests/prefers-spot.yaml
  bin/kubectl get nodes --watch -L node.kubernetes.io/instance-type,karpenter.sh/capacity-type
  bin/kubectl describe pod -l app=prefers-spot

  # See what EC2 was asked, and what Prometheus would see.
  curl '%[2]s/sim/calls?action=CreateFleet'
  curl -s %s/metrics | grep ^karpenter_

  # Give the node back: it goes 30 s after its pod.
  bin/kubectl delete deployment prefers-spot

%s
`, a.Kubeconfig, a.EC2URL, a.Services[stack.Metrics], ending)
}
