package cli

import (
	"errors"
	"io"

	"joiner.sh/joiner/internal/kube/manifest"
)

func readManifests(set *manifest.Set, flag string, paths []string, stdin io.Reader) (err error) {
	for _, path := range paths {
		switch path {
		case "":
			err = errors.New(flag + " is empty: give it a file, a directory or -")
		case "-":
			err = set.Read("standard input", stdin)
		default:
			err = set.ReadPath(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
