package recording

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// sealed returns a file of the frames, with their checksums made right. A fuzzer could never pass gzip's or those.
func sealed(t *testing.T, frames []byte) []byte {
	frames = bytes.Clone(frames)
	for rest := frames; len(rest) >= frameHead; {
		end := frameHead + int(binary.BigEndian.Uint32(rest[1:]))
		if end+frameTail > len(rest) {
			break
		}
		binary.BigEndian.PutUint32(rest[end:], crc32.Checksum(rest[:end], castagnoli))
		rest = rest[end+frameTail:]
	}
	file := bytes.NewBufferString(magic + "1\n")
	zip, _ := gzip.NewWriterLevel(file, gzip.NoCompression) // The level is valid.
	if _, err := zip.Write(frames); errors.Join(err, zip.Close()) != nil {
		t.Fatal("could not compress")
	}
	return file.Bytes()
}

// FuzzReader holds that any frames give messages in order and without user data, and then an error of a documented kind.
func FuzzReader(f *testing.F) {
	// A Writer would strip the user data, so the seed is framed here.
	class := &pb.NodeClass{Uid: "c", UserData: "password=hunter2"}
	pod := &pb.Pod{Uid: "u", Labels: map[string]string{"a": "b"}, Owner: &pb.Owner{Kind: "Job"}, Spec: &pb.PodSpec{Hash: "h"}, NodeName: "n"}
	encode := func(m proto.Message) []byte {
		data, err := deterministic.Marshal(m)
		if err != nil {
			f.Fatal(err)
		}
		return data
	}
	var seed []byte
	add := func(k kind, payload []byte) {
		seed = binary.BigEndian.AppendUint32(append(seed, byte(k)), uint32(len(payload)))
		seed = append(append(seed, payload...), make([]byte, frameTail)...)
	}
	add(kindHeader, encode(&pb.RecordingHeader{Cluster: "c"}))
	add(kindCheckpoint, encode(&pb.Checkpoint{Version: 1, Epoch: "e", NodeClasses: []*pb.NodeClass{class}, Pods: []*pb.PodState{{Pod: pod}}}))
	for i, event := range []*pb.Event{{Body: &pb.Event_PodUpdated{PodUpdated: pod}}, {Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: class}}} {
		add(kindMessage, encode(&pb.RecordedMessage{Sequence: uint64(i + 1), Publisher: "watcher", Batch: encode(&pb.Batch{Events: []*pb.Event{event, event}})}))
	}
	f.Add(seed)
	add(kindEnd, nil)
	f.Add(seed)

	f.Fuzz(func(t *testing.T, frames []byte) {
		r, err := NewReader(bytes.NewReader(sealed(t, frames)), 1<<20)
		if err != nil {
			return
		}
		classes := r.Start.GetNodeClasses()
		for want := r.Start.GetSequence() + 1; err == nil; want++ {
			var entry pb.Entry
			if entry, err = r.Next(); err == nil && entry.Sequence != want {
				t.Fatalf("#%d came in place of #%d", entry.Sequence, want)
			}
			for _, event := range entry.Events {
				classes = append(classes, event.GetNodeclassUpdated())
			}
		}
		if _, damaged := errors.AsType[*DamageError](err); !damaged && !errors.Is(err, io.EOF) && !errors.Is(err, ErrTooLarge) {
			t.Errorf("it ended with %v", err)
		}
		for _, class := range classes {
			if class.GetUserData() != "" {
				t.Errorf("it returned the user data %q", class.GetUserData())
			}
		}
	})
}
