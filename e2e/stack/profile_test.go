package stack

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// Compose's own check sees neither of these faults, and the monitoring profile is never started in a test.
func TestOnlyTheMonitoringProfilePullsImagesAndItsFilesExist(t *testing.T) {
	root, err := Root()
	must(t, err)
	data, err := os.ReadFile(filepath.Join(root, "docker-compose.yaml"))
	must(t, err)
	var file struct {
		Services map[string]struct {
			Image    string   `json:"image"`
			Profiles []string `json:"profiles"`
			Volumes  []string `json:"volumes"`
		} `json:"services"`
	}
	must(t, yaml.Unmarshal(data, &file))
	var monitoring []string
	for name, service := range file.Services {
		if slices.Contains(service.Profiles, "monitoring") {
			monitoring = append(monitoring, name)
		} else if !strings.HasPrefix(service.Image, "joiner-") {
			t.Errorf("make up would pull %s for %s", service.Image, name)
		}
		for _, volume := range service.Volumes {
			if source, _, _ := strings.Cut(volume, ":"); strings.HasPrefix(source, "./") {
				if _, err := os.Stat(filepath.Join(root, source)); err != nil {
					t.Errorf("%s mounts what is not there: %v", name, err)
				}
			}
		}
	}
	if slices.Sort(monitoring); !slices.Equal(monitoring, []string{"grafana", "prometheus"}) {
		t.Errorf("the monitoring profile has %q", monitoring)
	}
}
