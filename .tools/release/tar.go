package main

import (
	"archive/tar"
	"io"
	"os"
	"path"
	"time"
)

// A member of a tar file is a copy of a file, some text, a link or else a directory.
type member struct {
	name             string
	file, text, link string
	program          bool
	owner            int
}

// writeTar leaves out this machine's times, users and umask, so that the same input gives the same bytes.
func writeTar(out io.Writer, prefix string, members []member) error {
	archive := tar.NewWriter(out)
	for _, m := range members {
		header := &tar.Header{Name: path.Join(prefix, m.name), Mode: 0o755, Uid: m.owner, Gid: m.owner, ModTime: time.Unix(946684800, 0)}
		data := []byte(m.text)
		switch {
		case m.link != "":
			header.Typeflag, header.Linkname = tar.TypeSymlink, m.link
		case m.file == "" && m.text == "":
			header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
		case !m.program:
			header.Mode = 0o644
		}
		if m.file != "" {
			var err error
			if data, err = os.ReadFile(m.file); err != nil {
				return err
			}
		}
		header.Size = int64(len(data))
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(data); err != nil {
			return err
		}
	}
	return archive.Close()
}
