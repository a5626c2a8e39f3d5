package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"joiner.sh/joiner/e2e/stack"
)

type process struct {
	*os.Process
	kill func()
}

func (r *rig) start(part stack.Part, name string, args ...string) (process, error) {
	started, kill, err := r.loose.Start(part, name, args...)
	return process{started, kill}, err
}

// peakMiB is the most that the process has had resident. The kernel keeps it, so no spike is missed.
func (p process) peakMiB() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	if err != nil {
		return 0, err
	}
	kib, err := field(string(status), "VmHWM:")
	return kib / 1024, err
}

// field returns the number in the second column of the first line that starts with a name.
func field(text, name string) (float64, error) {
	for line := range strings.Lines(text) {
		if columns := strings.Fields(line); strings.HasPrefix(line, name) && len(columns) > 1 {
			return strconv.ParseFloat(columns[1], 64)
		}
	}
	return 0, fmt.Errorf("there is no line for %s", name)
}
