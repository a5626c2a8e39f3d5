package stack

import (
	"context"
	"fmt"
	"slices"
)

// SpawnWith runs a service with arguments of the caller's in place of the stack's. Only the address
// that it listens at is the stack's, and so are the variables that keep it away from AWS.
func (s *Stack) SpawnWith(service Part, args, env []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[service] != nil {
		return fmt.Errorf("%s is already running", service)
	}
	log, err := s.openLog(service)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // The child has its own copy.
	command := slices.Concat([]string{service.program().path(s.root)}, args, []string{"--listen=" + s.listen[service]})
	p, err := s.tether.start(command, slices.Concat(env, s.environment(service)), log)
	if err != nil {
		return fmt.Errorf("starting %s: %w", service, err)
	}
	s.running[service] = p
	return nil
}

// FreeAddress returns a loopback address that no other stack takes until Close.
func (s *Stack) FreeAddress(ctx context.Context) (string, error) { return s.ports.reserve(ctx) }
