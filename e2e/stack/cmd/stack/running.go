package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

// runningCommands returns the commands for a stack that is up already.
func runningCommands() []*cobra.Command {
	return []*cobra.Command{
		{Use: "replace PART", Short: "Rebuild one part, and give it a new container", Args: cobra.ExactArgs(1), RunE: replace},
		{Use: "stop", Short: "Stop the containers and keep their data", Args: cobra.NoArgs, RunE: stopContainers},
		{Use: "kubectl ARGUMENT...", Short: "Run kubectl against the running stack", DisableFlagParsing: true, RunE: kubectl},
		{
			Use: "spot out|back", Short: "Take all spot capacity away, or give it back", RunE: spot,
			ValidArgs: []string{"out", "back"}, Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		},
	}
}

func replace(cmd *cobra.Command, args []string) error {
	c, err := compose(cmd.Context())
	if err != nil {
		return err
	}
	if err := c.Replace(cmd.Context(), os.Stdout, stack.Part(args[0])); err != nil {
		return err
	}
	// A port of 0 is a new one for each container.
	if _, err := c.Connect(cmd.Context()); err != nil {
		return err
	}
	fmt.Printf("\n%s is up in a new container. For its output: %s logs -f %[1]s\n", args[0], c.CommandLine())
	return nil
}

func stopContainers(cmd *cobra.Command, _ []string) error {
	c, err := compose(cmd.Context())
	if err != nil {
		return err
	}
	return c.Stop(cmd.Context(), os.Stdout)
}

// running finds the stack of `make dev`, or else that of `make up`, as the CLI does.
func running(ctx context.Context) (root string, addresses stack.Addresses, err error) {
	if root, err = stack.Root(); err != nil {
		return "", addresses, err
	}
	for _, use := range []string{"dev", "compose"} {
		data, err := os.ReadFile(filepath.Join(root, "bin", use, "stack.json"))
		if err == nil && json.Unmarshal(data, &addresses) == nil && control.New(addresses.EC2URL).Healthz(ctx) == nil {
			return root, addresses, nil
		}
	}
	return "", addresses, errors.New("no stack is running: start one with `make up` or `make dev`")
}

func kubectl(cmd *cobra.Command, args []string) error {
	root, addresses, err := running(cmd.Context())
	if err != nil {
		return err
	}
	program, cache := filepath.Join(root, "bin", "kubectl"), filepath.Join(filepath.Dir(addresses.Kubeconfig), "cache")
	return syscall.Exec(program, append([]string{program, "--kubeconfig=" + addresses.Kubeconfig, "--cache-dir=" + cache}, args...), os.Environ())
}

func spot(cmd *cobra.Command, args []string) error {
	_, addresses, err := running(cmd.Context())
	if err != nil {
		return err
	}
	ec2 := control.New(addresses.EC2URL)
	change, outcome := ec2.TakeCapacity, "EC2 refuses every spot launch from now on. Running instances stay."
	if args[0] == "back" {
		change, outcome = ec2.ReturnCapacity, "EC2 has spot again. Joiner tries it once its marks expire."
	}
	if err := change(cmd.Context(), control.Outage{CapacityType: control.Spot}); err != nil {
		return err
	}
	fmt.Println(outcome)
	return nil
}
