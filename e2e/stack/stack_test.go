package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
)

// With this set, the test binary is a parent that holds a child on a tether.
const parentVariable = "STACK_TEST_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) == "" {
		m.Run()
		return
	}
	tether, err := newTether()
	if err == nil {
		_, err = tether.start([]string{"/bin/sh", "-c", "trap '' TERM HUP; echo up; exec /bin/sleep 300"}, nil, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // until killed
	tether.cut()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestChildrenEndWithAKilledParent(t *testing.T) {
	read, write, err := os.Pipe()
	must(t, err)
	defer read.Close()
	must(t, read.SetReadDeadline(time.Now().Add(time.Minute)))
	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env, parent.Stdout = []string{parentVariable + "=1"}, write
	_, err = parent.StdinPipe()
	must(t, err)
	must(t, parent.Start())
	must(t, write.Close())
	_, err = io.ReadFull(read, make([]byte, len("up\n")))
	must(t, err)

	must(t, parent.Process.Signal(syscall.SIGKILL))
	_ = parent.Wait()
	// The pipe ends once the child, which holds it too, is gone.
	if _, err := io.ReadAll(read); err != nil {
		t.Fatalf("the child outlived its parent: %v", err)
	}
}

func TestChildrenInheritNoEnvironment(t *testing.T) {
	t.Setenv("AWS_PROFILE", "production")
	tether, err := newTether()
	must(t, err)
	defer tether.cut()
	p, err := tether.start([]string{"/bin/sh", "-c", `test -z "$AWS_PROFILE"`}, nil, os.Stdout)
	must(t, err)
	if <-p.done; p.err != nil {
		t.Errorf("the child saw AWS_PROFILE: %v", p.err)
	}
}

func TestKubernetes(t *testing.T) {
	ctx := t.Context()
	must(t, ReadSources())
	must(t, Build(ctx, t.Output(), APIServer))
	options := Options{Dir: t.TempDir()}
	s, err := StartKubernetes(ctx, options)
	must(t, err)
	defer s.Close()

	t.Run("kubectl finds the node class, and a server of its own version", func(t *testing.T) {
		kubectl := []string{s.root + "/bin/kubectl", "--kubeconfig", s.Addresses.Kubeconfig}
		env := []string{"HOME=" + t.TempDir()}
		_, err := output(ctx, s.root, env, append(kubectl, "get", "ec2nodeclass", "default")...)
		must(t, err)
		server, err := s.Kube.Discovery().ServerVersion()
		must(t, err)
		versions, err := output(ctx, s.root, env, append(kubectl, "version")...)
		must(t, err)
		if !strings.HasPrefix(server.GitVersion, "v1.") || !strings.Contains(versions, "Client Version: "+server.GitVersion) {
			t.Errorf("kubectl version says:\n%s", versions)
		}
	})

	t.Run("the API server wants the token", func(t *testing.T) {
		config, err := clientcmd.LoadFromFile(s.Addresses.Kubeconfig)
		must(t, err)
		for _, user := range config.AuthInfos {
			user.Token = "wrong"
		}
		addresses := Addresses{Kubeconfig: t.TempDir() + "/kubeconfig"}
		must(t, clientcmd.WriteToFile(*config, addresses.Kubeconfig))
		stranger, err := Connect(addresses)
		must(t, err)
		if _, err := stranger.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{}); err == nil {
			t.Error("a wrong token listed nodes")
		}
	})

	t.Run("a second stack cannot take the directory", func(t *testing.T) {
		if _, err := StartKubernetes(ctx, options); err == nil || !strings.Contains(err.Error(), "another stack is running") {
			t.Errorf("got %v", err)
		}
		_, err := os.Stat(s.Addresses.Kubeconfig)
		must(t, err)
	})

	t.Run("a part that crashes is reported with its log", func(t *testing.T) {
		s.Kill(KubeScheduler)
		must(t, s.Err())
		s.SetFlags(map[Part][]string{KubeScheduler: {"--no-such-flag"}})
		must(t, s.Spawn(KubeScheduler))
		healthy, cancel := s.WhileHealthy(ctx)
		defer cancel()
		<-healthy.Done()
		if cause := context.Cause(healthy).Error(); !strings.Contains(cause, "unknown flag: --no-such-flag") {
			t.Errorf("the cause is %q", cause)
		}
	})

	t.Run("Close leaves no process", func(t *testing.T) {
		group := s.tether.shell.Process.Pid
		s.Close()
		if err := syscall.Kill(-group, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("the process group still exists (%v)", err)
		}
	})
}

func TestComposeRunsEveryPart(t *testing.T) {
	root, err := Root()
	must(t, err)
	data, err := os.ReadFile(root + "/docker-compose.yaml")
	must(t, err)
	var file struct {
		Services map[Part]struct {
			Ports []string `json:"ports"`
		} `json:"services"`
	}
	must(t, yaml.Unmarshal(data, &file))
	for _, part := range Parts() {
		if _, ok := file.Services[part]; !ok {
			t.Errorf("%s has no container", part)
		}
	}
	for name, service := range file.Services {
		if slices.ContainsFunc(service.Ports, func(port string) bool { return !strings.HasPrefix(port, "127.0.0.1:") }) {
			t.Errorf("%s publishes %q beyond 127.0.0.1", name, service.Ports)
		}
	}
}
