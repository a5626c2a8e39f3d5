package bus

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Messages that follow one another decode as one. So a checkpoint is written and read in parts:
// whole, and with each pod's own copy of its spec, it would take more memory than the world does.
const (
	podsPerPart  = 1000
	bytesPerPart = 1 << 20
	// A checkpoint that expands past this is refused.
	maxCheckpointBytes = 1 << 30
)

func pack(saved *pb.Checkpoint) ([]byte, error) {
	pods := saved.GetPods()
	saved.Pods = nil
	defer func() { saved.Pods = pods }()
	parts := []*pb.Checkpoint{saved}
	for some := range slices.Chunk(pods, podsPerPart) {
		parts = append(parts, &pb.Checkpoint{Pods: some})
	}
	var packed bytes.Buffer
	zip, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	var data []byte
	for _, part := range parts {
		if data, err = (proto.MarshalOptions{}).MarshalAppend(data[:0], part); err != nil {
			return nil, err
		}
		if _, err := zip.Write(data); err != nil {
			return nil, err
		}
	}
	err = zip.Close()
	return packed.Bytes(), err
}

func unpack(packed []byte) (*pb.Checkpoint, error) {
	unzip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	in, saved, shares := bufio.NewReader(unzip), &pb.Checkpoint{}, world.NewShares()
	var part bytes.Buffer
	for left := uint64(maxCheckpointBytes); ; {
		err := copyField(&part, in, left-min(left, uint64(part.Len())))
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended {
			return nil, err
		}
		if part.Len() < bytesPerPart && !ended {
			continue
		}
		known := len(saved.GetPods())
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(part.Bytes(), saved); err != nil || ended {
			return saved, err
		}
		for _, state := range saved.GetPods()[known:] {
			shares.Add(state.GetPod())
		}
		left -= min(left, uint64(part.Len()))
		part.Reset()
	}
}

// copyField copies a message's next field, if it takes no more than some bytes. It returns io.EOF only between fields.
func copyField(to *bytes.Buffer, from *bufio.Reader, most uint64) error {
	varint := func() (uint64, error) {
		n, err := binary.ReadUvarint(from)
		if err == nil {
			to.Write(binary.AppendUvarint(to.AvailableBuffer(), n))
		}
		return n, err
	}
	tag, err := varint()
	if err != nil {
		return err
	}
	var size uint64
	switch _, kind := protowire.DecodeTag(tag); kind {
	case protowire.VarintType:
		_, err = varint()
	case protowire.BytesType:
		size, err = varint()
	case protowire.Fixed32Type:
		size = 4
	case protowire.Fixed64Type:
		size = 8
	default:
		return errors.New("it is not a protobuf message")
	}
	if err == nil && size >= most {
		return fmt.Errorf("it expands past %d MiB", maxCheckpointBytes>>20)
	}
	if err == nil {
		_, err = io.CopyN(to, from, int64(size))
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
