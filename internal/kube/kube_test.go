package kube_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/kube"
)

func TestOnlyTheNamedKubeconfigIsRead(t *testing.T) {
	write := func(content string) string {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	valid := write(`
apiVersion: v1
kind: Config
current-context: a
contexts: [{name: a, context: {cluster: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]`)
	t.Setenv("KUBECONFIG", valid)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")

	config, err := (&kube.Options{Kubeconfig: valid, QPS: 7, Burst: 9}).Config("watcher")
	if err != nil || config.Host != "https://127.0.0.1:1" || config.QPS != 7 || !strings.HasPrefix(config.UserAgent, "joiner-watcher/") {
		t.Errorf("got %v, %v", config, err)
	}
	for path, want := range map[string]string{"": "set --kubeconfig", write(""): "names no cluster", valid + ".absent": "no such file"} {
		if _, err := (&kube.Options{Kubeconfig: path, QPS: 1, Burst: 1}).Config("watcher"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--kubeconfig=%q: got %v, want %q", path, err, want)
		}
	}
}
