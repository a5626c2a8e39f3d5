package userdata

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/google/shlex"
)

// applyFlags lays a kubelet's command line over its configuration.
// Flags that do not shape the Node are passed over.
func (s *settings) applyFlags(line string) error {
	args, err := shlex.Split(line)
	if err != nil {
		return fmt.Errorf("kubelet flags: %w", err)
	}
	for len(args) > 0 {
		name, value, joined := strings.Cut(args[0], "=")
		if !strings.HasPrefix(name, "-") {
			return fmt.Errorf("kubelet flags: %q is not a flag", args[0])
		}
		if args = args[1:]; !joined && len(args) > 0 && !strings.HasPrefix(args[0], "-") {
			value, args = args[0], args[1:]
		}
		if err := s.applyFlag(name, value); err != nil {
			return fmt.Errorf("kubelet flag %s: %w", name, err)
		}
	}
	return nil
}

func (s *settings) applyFlag(name, value string) (err error) {
	switch name {
	case "--node-labels":
		err = addPairs(&s.Labels, value, "=")
	case "--kube-reserved":
		err = addPairs(&s.kubeReserved, value, "=")
	case "--system-reserved":
		err = addPairs(&s.systemReserved, value, "=")
	case "--eviction-hard":
		err = addPairs(&s.evictionHard, value, "<")
	case "--max-pods":
		s.MaxPods, err = strconv.ParseInt(value, 10, 32)
	case "--pods-per-core":
		s.PodsPerCore, err = strconv.ParseInt(value, 10, 32)
	case "--register-with-taints":
		s.Taints = nil
		for _, text := range splitList(value) {
			taint, err := ParseTaint(text)
			if err != nil {
				return err
			}
			s.Taints = append(s.Taints, taint)
		}
	}
	return err
}

func addPairs(to *map[string]string, list, separator string) error {
	if *to == nil {
		*to = map[string]string{}
	}
	for _, pair := range splitList(list) {
		key, value, ok := strings.Cut(pair, separator)
		if !ok {
			return fmt.Errorf("%q has no %s", pair, separator)
		}
		(*to)[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return nil
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}
