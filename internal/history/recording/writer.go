package recording

import (
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Writer writes a recording, without user data.
type Writer struct {
	zip   *gzip.Writer
	last  uint64
	frame []byte
}

// NewWriter starts a recording, and strips the checkpoint. The file is whole only after Close.
func NewWriter(out io.Writer, header *pb.RecordingHeader, start *pb.Checkpoint) (*Writer, error) {
	if _, err := fmt.Fprintf(out, "%s%d\n", magic, Version); err != nil {
		return nil, err
	}
	w := &Writer{zip: gzip.NewWriter(out), last: start.GetSequence()}
	if err := w.write(kindHeader, header); err != nil {
		return nil, err
	}
	StripCheckpoint(start)
	return w, w.write(kindCheckpoint, start)
}

// Write adds the next message of the log.
func (w *Writer) Write(entry pb.Entry) error {
	if entry.Sequence != w.last+1 {
		return fmt.Errorf("message #%d does not follow #%d", entry.Sequence, w.last)
	}
	batch, err := deterministic.Marshal(&pb.Batch{Events: StripEvents(entry.Events)})
	if err != nil {
		return fmt.Errorf("encode message #%d: %w", entry.Sequence, err)
	}
	w.last++
	return w.write(kindMessage, &pb.RecordedMessage{
		Sequence: entry.Sequence, Time: timestamppb.New(entry.Time), Publisher: string(entry.Publisher),
		Batch: batch, Damaged: entry.Damaged,
	})
}

// Close ends the recording. It does not close the underlying writer.
func (w *Writer) Close() error {
	if err := w.write(kindEnd, nil); err != nil {
		return err
	}
	return w.zip.Close()
}

// Sorted labels compress better, and the same log gives the same file.
var deterministic = proto.MarshalOptions{Deterministic: true}

func (w *Writer) write(k kind, payload proto.Message) error {
	frame, err := deterministic.MarshalAppend(append(w.frame[:0], byte(k), 0, 0, 0, 0), payload)
	if err != nil {
		return fmt.Errorf("encode a frame: %w", err)
	}
	size := len(frame) - frameHead
	if int64(size) > k.limit() {
		return fmt.Errorf("%w of %d MiB for one frame", ErrTooLarge, k.limit()>>20)
	}
	binary.BigEndian.PutUint32(frame[1:], uint32(size))
	w.frame = binary.BigEndian.AppendUint32(frame, crc32.Checksum(frame, castagnoli))
	_, err = w.zip.Write(w.frame)
	return err
}
