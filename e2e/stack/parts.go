package stack

import (
	"cmp"
	"path/filepath"
	"slices"
)

// Cluster is the name that the services are given.
const Cluster = "local"

// A Part is one process of the stack. Its name is also that of its log and its compose service.
type Part string

// The parts of the stack.
const (
	NATS              Part = "nats"
	Etcd              Part = "etcd"
	APIServer         Part = "kube-apiserver"
	KubeScheduler     Part = "kube-scheduler"
	ControllerManager Part = "kube-controller-manager"
	EC2Sim            Part = "ec2sim"

	Watcher   Part = "watcher"
	Scheduler Part = "scheduler"
	Launcher  Part = "launcher"
	Steward   Part = "steward"
	Metrics   Part = "metrics"
	Console   Part = "console"
)

// Services returns Joiner's own parts.
func Services() []Part {
	return []Part{Watcher, Scheduler, Launcher, Steward, Metrics, Console}
}

// Parts returns every part, each after those it needs.
func Parts() []Part {
	return append([]Part{NATS, Etcd, APIServer, KubeScheduler, ControllerManager, EC2Sim}, Services()...)
}

// Two parts listen on a second port.
const (
	natsMonitor Part = "nats-monitor"
	etcdPeer    Part = "etcd-peer"
)

// program returns what runs a part.
func (p Part) program() program {
	switch {
	case slices.Contains(Services(), p):
		return program{name: "joiner-" + string(p), pkg: "./services/" + string(p), dir: "bin"}
	case p == NATS || p == EC2Sim:
		return tool(string(p))
	}
	return controlPlane
}

// command returns a part's command line. docker-compose.yaml holds its twin.
func (s *Stack) command(part Part) []string {
	args := []string{cmp.Or(s.released[part], part.program().path(s.root))}
	if part.program() == controlPlane {
		args = append(args, string(part))
	}
	return slices.Concat(args, s.flags(part), s.options.Flags[part])
}

func (s *Stack) flags(part Part) []string {
	kubeconfig := "--kubeconfig=" + s.path(kubeconfigFile)
	listen := "--listen=" + s.listen[part]
	// The default rates would take seconds to create or place a few hundred pods.
	controller := []string{kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"}
	service := []string{"--cluster=" + Cluster, "--nats-url=nats://" + s.listen[NATS], listen, "--log-format=text"}

	switch part {
	case NATS:
		return []string{listen, "--monitor=" + s.listen[natsMonitor], "--store=" + s.dataDir(NATS)}
	case Etcd:
		return []string{
			"--data-dir=" + s.dataDir(Etcd), "--unsafe-no-fsync", "--log-level=warn",
			"--listen-client-urls=" + s.url(Etcd), "--advertise-client-urls=" + s.url(Etcd),
			"--listen-peer-urls=" + s.url(etcdPeer), "--initial-advertise-peer-urls=" + s.url(etcdPeer),
			"--initial-cluster=default=" + s.url(etcdPeer),
		}
	case APIServer:
		return []string{
			"--etcd-servers=" + s.url(Etcd),
			"--bind-address=127.0.0.1", "--secure-port=" + portOf(s.listen[APIServer]),
			// No pod runs for real, so the kubernetes Service needs no endpoint.
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
			"--service-cluster-ip-range=10.100.0.0/16",
			"--tls-cert-file=" + s.path(servingCertFile), "--tls-private-key-file=" + s.path(servingKeyFile),
			"--token-auth-file=" + s.path(tokenFile), "--authorization-mode=RBAC",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=" + s.path(serviceAccountKeyFile),
			"--service-account-signing-key-file=" + s.path(serviceAccountKeyFile),
			"--allow-privileged",
		}
	case KubeScheduler:
		return controller
	case ControllerManager:
		return append(controller,
			"--root-ca-file="+s.path(caFile),
			"--service-account-private-key-file="+s.path(serviceAccountKeyFile),
			"--flex-volume-plugin-dir="+s.dataDir(ControllerManager), // It would create one under /usr.
		)
	case EC2Sim:
		return []string{listen, kubeconfig}
	case Launcher:
		return append(service, "--interruption-queue="+Cluster, "--instance-profile-delay=0")
	case Watcher, Steward:
		return append(service, kubeconfig)
	default:
		return service
	}
}

// environment returns all that a part gets, so it cannot find the user's clusters or AWS accounts.
func (s *Stack) environment(part Part) []string {
	env := []string{"HOME=" + s.dir, "TMPDIR=" + s.dir}
	if part == Launcher {
		env = append(env,
			"AWS_ENDPOINT_URL="+s.url(EC2Sim), "AWS_REGION=us-west-2",
			"AWS_ACCESS_KEY_ID=local", "AWS_SECRET_ACCESS_KEY=local", "AWS_EC2_METADATA_DISABLED=true",
		)
	}
	return env
}

func (s *Stack) url(part Part) string     { return "http://" + s.listen[part] }
func (s *Stack) path(name string) string  { return filepath.Join(s.dir, name) }
func (s *Stack) dataDir(part Part) string { return filepath.Join(s.dir, "data", string(part)) }
