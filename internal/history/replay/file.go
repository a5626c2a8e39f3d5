package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"joiner.sh/joiner/internal/history/recording"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// File opens a recording that may expand to limit bytes, usually recording.DefaultLimit. Close it when done.
func File(path string, limit int64) (*Source, error) {
	// Opening a pipe could wait for ever, and a recording is read more than once.
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{opened, info.Size(), limit}
	r, err := f.reader()
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	return &Source{Cluster: r.Header.GetCluster(), store: f}, nil
}

type file struct {
	file        *os.File
	size, limit int64
}

func (f *file) reader() (*recording.Reader, error) {
	r, err := recording.NewReader(io.NewSectionReader(f.file, 0, f.size), f.limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.file.Name(), err)
	}
	return r, nil
}

func (f *file) open(_ context.Context, _ Point, how reading) (*stream, error) {
	r, err := f.reader()
	if err != nil {
		return nil, err
	}
	r.Only = how.only
	return &stream{
		start: r.Start, oldest: true, partial: r.Header.GetPartial(),
		next:     func(context.Context) (pb.Entry, error) { return r.Next() },
		progress: func() float64 { return float64(r.Offset()) / float64(f.size) },
		close:    func() {},
	}, nil
}

func (f *file) close() error { return f.file.Close() }
