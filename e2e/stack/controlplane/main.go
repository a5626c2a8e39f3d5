// Command controlplane is a real Kubernetes control plane in one binary, for
// Joiner's local stack. Its first argument, or the name of the link through
// which it is called, picks the upstream command to run.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	_ "time/tzdata" // CronJobs name time zones, and the image has no zone files.

	"go.etcd.io/etcd/server/v3/etcdmain"
	"k8s.io/component-base/cli"
	"k8s.io/component-base/logs"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client and work queue metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // kubernetes_build_info
	kubectl "k8s.io/kubectl/pkg/cmd"
	kubectlutil "k8s.io/kubectl/pkg/cmd/util"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	controllers "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	scheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"

	"joiner.sh/joiner/e2e/stack/controlplane/judge"
)

// commands read os.Args and return an exit status.
var commands = map[string]func() int{
	"etcd":                    func() int { etcdmain.Main(os.Args); return 0 },
	"judge":                   judge.Main,
	"kube-apiserver":          func() int { return cli.Run(apiserver.NewAPIServerCommand()) },
	"kube-controller-manager": func() int { return cli.Run(controllers.NewControllerManagerCommand()) },
	"kube-scheduler":          func() int { return cli.Run(scheduler.NewSchedulerCommand()) },
	"kubectl":                 runKubectl,
}

var errHelp = errors.New("help requested")

func main() {
	args, err := commandLine(os.Args)
	switch {
	case errors.Is(err, errHelp):
		fmt.Print(usage())
	case err != nil:
		fmt.Fprintf(os.Stderr, "controlplane: %v\n\n%s", err, usage())
		os.Exit(2)
	default:
		os.Args = args
		os.Exit(commands[args[0]]())
	}
}

// commandLine returns the arguments as the upstream command expects them: its own name first.
func commandLine(args []string) ([]string, error) {
	if name := filepath.Base(args[0]); commands[name] != nil {
		return append([]string{name}, args[1:]...), nil
	}
	switch {
	case len(args) < 2:
		return nil, errors.New("no command given")
	case slices.Contains([]string{"help", "-h", "--help"}, args[1]):
		return nil, errHelp
	case commands[args[1]] == nil:
		return nil, fmt.Errorf("unknown command %q", args[1])
	}
	return args[1:], nil
}

func usage() string {
	names := slices.Sorted(maps.Keys(commands))
	return "Usage: controlplane COMMAND [FLAGS]\n\nCommands:\n  " + strings.Join(names, "\n  ") +
		"\n\nA link named after a command runs that command.\n"
}

func runKubectl() int {
	// kubectl logs while it builds its commands, before it parses -v. It reports a bad level then.
	_, _ = logs.GlogSetter(kubectl.GetLogVerbosity(os.Args))
	kubectlutil.CheckErr(cli.RunNoErrOutput(kubectl.NewDefaultKubectlCommand()))
	return 0
}
