package cli

import (
	"errors"
	"io"
)

// objectReader is a manifest.Set or a manifest.Dump.
type objectReader interface {
	Read(name string, r io.Reader) error
	ReadPath(path string) error
}

func readManifests(set objectReader, flag string, paths []string, stdin io.Reader) (err error) {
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
