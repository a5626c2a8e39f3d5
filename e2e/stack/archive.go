package stack

import (
	"os"
	"path/filepath"
)

// Archive returns the unpacked release archive that holds this program, or "" if it was built in a checkout.
func Archive() string {
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return ""
	}
	root := filepath.Join(program, "..", "..", "..") // from bin/e2e/NAME
	for _, name := range []string{filepath.Join(root, "VERSION"), controlPlane.path(root)} {
		if _, err := os.Stat(name); err != nil {
			return ""
		}
	}
	return root
}
