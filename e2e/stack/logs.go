package stack

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const tailLines = 20

// LogFile returns the file that holds a part's output, from all its runs.
func (s *Stack) LogFile(part Part) string {
	return filepath.Join(s.dir, "logs", string(part)+".log")
}

// LogTail returns the end of a part's log under the file's name, or why it cannot.
func (s *Stack) LogTail(part Part) string {
	data, err := os.ReadFile(s.LogFile(part))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return "==> " + s.LogFile(part) + "\n" + strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

// MarkLogs writes a heading into every log, to tell apart the tests that share a stack.
func (s *Stack) MarkLogs(heading string) error {
	for _, part := range Parts() {
		log, err := s.openLog(part)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(log, "===", heading)
		if err := errors.Join(err, log.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stack) openLog(part Part) (*os.File, error) {
	return os.OpenFile(s.LogFile(part), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}
