package decide_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the scenarios' expected output")

// TestScenarios runs the files in testdata. Each is a script, and then manifests
// under lines of the form "-- NAME --". In the script a line that starts with
// "> " is a command (see stage.run), and the indented lines after it are its output.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			script, files := splitScenario(string(text))
			got := play(newStage(t, files), script)
			if *update {
				if err := os.WriteFile(path, []byte(got+string(text[len(script):])), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(script, got); diff != "" {
				t.Errorf("the output differs (-want +got); if that is right, run with -update:\n%s", diff)
			}
		})
	}
}

var fileHeader = regexp.MustCompile(`(?m)^-- (\S+) --\n`)

func splitScenario(text string) (script string, files map[string]string) {
	parts := fileHeader.Split(text, -1)
	files = map[string]string{}
	for i, header := range fileHeader.FindAllStringSubmatch(text, -1) {
		files[header[1]] = parts[i+1]
	}
	return parts[0], files
}

func play(s *stage, script string) string {
	var out strings.Builder
	for line := range strings.Lines(script) {
		if !strings.HasPrefix(line, "  ") {
			out.WriteString(line)
		}
		if command, ok := strings.CutPrefix(line, "> "); ok {
			for _, said := range s.run(strings.Fields(command)) {
				out.WriteString("  " + said + "\n")
			}
		}
	}
	return out.String()
}
