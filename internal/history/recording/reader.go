package recording

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

var errTruncated = errors.New("the file is cut short")

// Reader reads a recording from its start. It never returns user data. Its events share parts, so do not modify them.
type Reader struct {
	Header *pb.RecordingHeader
	Start  *pb.Checkpoint
	// Only, if set, leaves the events of every other publisher undecoded.
	Only pb.Publisher

	file     *counter
	buffered *bufio.Reader
	zip      *gzip.Reader
	frame    bytes.Buffer
	decoder  decoder
	// These are reused, because garbage collection is much of the cost of reading.
	part    io.LimitedReader
	message pb.RecordedMessage

	limit, expanded int64
	last            uint64
	err             error
}

type counter struct {
	io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n += int64(n)
	return n, err
}

// NewReader reads the header and the checkpoint. The whole may expand to limit bytes.
func NewReader(in io.Reader, limit int64) (*Reader, error) {
	r := &Reader{Header: &pb.RecordingHeader{}, Start: &pb.Checkpoint{}, file: &counter{Reader: in}, limit: limit}
	r.buffered = bufio.NewReader(r.file)
	if err := r.readVersion(); err != nil {
		return nil, err
	}
	var err error
	if r.zip, err = gzip.NewReader(r.buffered); err == nil {
		err = r.expect(kindHeader, r.Header)
	}
	if err == nil {
		err = r.expect(kindCheckpoint, r.Start)
	}
	if errors.Is(err, ErrTooLarge) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("the recording breaks near byte %d, before its first event: %w", r.Offset(), cut(err))
	}
	StripCheckpoint(r.Start)
	r.last = r.Start.GetSequence()
	return r, nil
}

func (r *Reader) readVersion() error {
	line, err := r.buffered.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	digits, found := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), magic)
	version, err := strconv.Atoi(digits)
	if !found || err != nil || version < 1 {
		return errors.New("this is not a recording: make one with joiner record")
	}
	if version > Version {
		return fmt.Errorf("the recording has format version %d, and this release reads up to %d: use a newer release", version, Version)
	}
	return nil
}

// Offset is how many bytes of the file have been read.
func (r *Reader) Offset() int64 { return r.file.n - int64(r.buffered.Buffered()) }

// Next returns the next message. It ends with io.EOF, ErrTooLarge or a *DamageError.
func (r *Reader) Next() (pb.Entry, error) {
	if r.err != nil {
		return pb.Entry{}, r.err
	}
	entry, ended, err := r.next()
	switch {
	case errors.Is(err, ErrTooLarge):
		r.err = err
	case err != nil:
		r.err = &DamageError{After: r.last, Offset: r.Offset(), Cause: cut(err)}
	case ended:
		r.err = io.EOF
	}
	return entry, r.err
}

func (r *Reader) next() (entry pb.Entry, ended bool, err error) {
	k, payload, err := r.readFrame()
	if err != nil {
		return pb.Entry{}, false, err
	}
	if k == kindEnd {
		// Reading on makes gzip check its own trailer.
		if _, err = io.ReadFull(r.zip, make([]byte, 1)); err == nil {
			err = errors.New("something follows its end")
		} else if errors.Is(err, io.EOF) {
			err = nil
		}
		return pb.Entry{}, true, err
	}
	message := &r.message
	if k != kindMessage || proto.Unmarshal(payload, message) != nil {
		return pb.Entry{}, false, errors.New("a frame is not a message")
	}
	if message.GetSequence() != r.last+1 {
		return pb.Entry{}, false, fmt.Errorf("message #%d comes next", message.GetSequence())
	}
	entry = pb.Entry{
		Epoch: r.Start.GetEpoch(), Sequence: message.GetSequence(), Time: message.GetTime().AsTime(),
		Publisher: pb.Publisher(message.GetPublisher()), Damaged: message.GetDamaged(),
	}
	if r.Only == "" || r.Only == entry.Publisher {
		events, err := r.decoder.events(message.GetBatch())
		if err != nil {
			return pb.Entry{}, false, fmt.Errorf("a message cannot be decoded: %w", err)
		}
		entry.Events = StripEvents(events)
	}
	r.last++
	return entry, false, nil
}

func (r *Reader) expect(want kind, into proto.Message) error {
	k, payload, err := r.readFrame()
	if err != nil {
		return err
	}
	if k != want {
		return errors.New("a frame is out of place")
	}
	for rest, objects := payload, 0; len(rest) > 0; objects++ {
		_, _, size := nextField(rest)
		if size < 0 {
			break // Unmarshal says what is wrong
		}
		if objects == MaxCheckpointObjects {
			return fmt.Errorf("%w of %d objects for its checkpoint", ErrTooLarge, MaxCheckpointObjects)
		}
		rest = rest[size:]
	}
	return proto.Unmarshal(payload, into)
}

// readFrame returns the next frame. The payload is valid until the next call.
func (r *Reader) readFrame() (kind, []byte, error) {
	r.frame.Reset()
	if err := r.expand(&r.frame, frameHead); err != nil {
		return 0, nil, err
	}
	k, size := kind(r.frame.Bytes()[0]), int64(binary.BigEndian.Uint32(r.frame.Bytes()[1:]))
	if size > k.limit() {
		// A damaged length can be huge. Report a frame as too large only if the file really has that many bytes.
		if err := r.expand(io.Discard, k.limit()+1); err != nil {
			return 0, nil, err
		}
		if k == kindCheckpoint {
			return 0, nil, fmt.Errorf("%w of %d MiB for its checkpoint", ErrTooLarge, k.limit()>>20)
		}
		return 0, nil, fmt.Errorf("a frame claims %d bytes, past the limit of %d MiB for a message", size, k.limit()>>20)
	}
	if err := r.expand(&r.frame, size+frameTail); err != nil {
		return 0, nil, err
	}
	frame, sum := r.frame.Bytes()[:frameHead+size], r.frame.Bytes()[frameHead+size:]
	if crc32.Checksum(frame, castagnoli) != binary.BigEndian.Uint32(sum) {
		return 0, nil, errors.New("a checksum does not match")
	}
	return k, frame[frameHead:], nil
}

func (r *Reader) expand(into io.Writer, n int64) error {
	r.part = io.LimitedReader{R: r.zip, N: min(n, r.limit-r.expanded+1)}
	copied, err := io.Copy(into, &r.part)
	if r.expanded += copied; r.expanded > r.limit {
		return fmt.Errorf("%w of %d MiB", ErrTooLarge, r.limit>>20)
	}
	if copied < n {
		return cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return nil
}

func cut(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errTruncated
	}
	return err
}
