package recording_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/history/recording"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const secret = "password=hunter2"

func entries(n, padding int) []pb.Entry {
	var all []pb.Entry
	for i := range n {
		all = append(all, pb.Entry{
			Epoch: "e", Sequence: uint64(11 + i), Time: time.Unix(int64(i), 7).UTC(), Publisher: pb.Watcher,
			Events: []*pb.Event{{Body: &pb.Event_PodUpdated{PodUpdated: &pb.Pod{Uid: fmt.Sprint(i * 7919), Name: strings.Repeat("x", padding)}}}},
		})
	}
	return all
}

func record(t *testing.T, start *pb.Checkpoint, all []pb.Entry) []byte {
	t.Helper()
	start.Version, start.Epoch, start.Sequence = 1, "e", 10
	var file bytes.Buffer
	w, err := recording.NewWriter(&file, &pb.RecordingHeader{Cluster: "c"}, start)
	for i := 0; err == nil && i < len(all); i++ {
		err = w.Write(all[i])
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// read fails the test unless what it reads is a first part of want. It returns how much that was.
func read(t *testing.T, file []byte, limit int64, want []pb.Entry) (int, error) {
	t.Helper()
	r, err := recording.NewReader(bytes.NewReader(file), limit)
	if err != nil {
		return 0, err
	}
	for n := 0; ; n++ {
		got, err := r.Next()
		if err != nil {
			return n, err
		}
		if n == len(want) || got.Sequence != want[n].Sequence || !got.Time.Equal(want[n].Time) || got.Epoch != want[n].Epoch ||
			got.Publisher != want[n].Publisher || got.Damaged != want[n].Damaged ||
			!proto.Equal(&pb.Batch{Events: got.Events}, &pb.Batch{Events: want[n].Events}) {
			t.Fatalf("message %d was never written: %v", n, got)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	all := entries(50, 0)
	all[3].Events, all[3].Damaged = nil, true
	all[4].Events = []*pb.Event{{}}
	all[4].Events[0].ProtoReflect().SetUnknown([]byte{0xfa, 0x7f, 0}) // a body from a newer release
	if n, err := read(t, record(t, &pb.Checkpoint{}, all), recording.DefaultLimit, all); n != len(all) || !errors.Is(err, io.EOF) {
		t.Errorf("read %d of %d messages: %v", n, len(all), err)
	}
}

func TestUserDataIsLeftOut(t *testing.T) {
	class := &pb.NodeClass{Name: "the-class", UserData: secret}
	all := entries(1, 0)
	all[0].Events = []*pb.Event{{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: class}}}
	_, packed, _ := bytes.Cut(record(t, &pb.Checkpoint{NodeClasses: []*pb.NodeClass{class}}, all), []byte("\n"))
	zip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	plain, err := io.ReadAll(zip)
	if err != nil || bytes.Contains(plain, []byte(secret)) || bytes.Count(plain, []byte("the-class")) != 2 {
		t.Errorf("the file holds %q (error: %v)", plain, err)
	}
	if class.GetUserData() != secret {
		t.Error("the caller's node class was modified")
	}
}

func TestEveryTruncationIsNamedAndYieldsWhatIsWhole(t *testing.T) {
	all := entries(60, 0)
	file, before := record(t, &pb.Checkpoint{}, all), 0
	for size := range file {
		n, err := read(t, file[:size], recording.DefaultLimit, all)
		damage, named := errors.AsType[*recording.DamageError](err)
		if errors.Is(err, io.EOF) || n > 0 && (!named || damage.After != all[n-1].Sequence) {
			t.Fatalf("cut at %d of %d bytes, it gave %d messages and %v", size, len(file), n, err)
		}
		if n < before || n > before+3 {
			t.Fatalf("byte %d took it from %d messages to %d", size, before, n)
		}
		before = n
	}
	if before != len(all) {
		t.Errorf("without its last byte it gave %d of %d messages", before, len(all))
	}
}

func TestNoFlippedBitYieldsAWrongMessage(t *testing.T) {
	all := entries(30, 0)
	file := record(t, &pb.Checkpoint{}, all)
	for i := range file {
		flipped := bytes.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		if n, err := read(t, flipped, recording.DefaultLimit, all); n < len(all) && errors.Is(err, io.EOF) || errors.Is(err, recording.ErrTooLarge) {
			t.Fatalf("with byte %d flipped it ended after %d messages with %v", i, n, err)
		}
	}
}

func TestWhatExpandsPastTheLimitIsRefused(t *testing.T) {
	all := entries(8, 1<<20)
	file := record(t, &pb.Checkpoint{}, all)
	if n, err := read(t, file, 4<<20, all); n != 3 || !errors.Is(err, recording.ErrTooLarge) || !strings.Contains(err.Error(), "4 MiB") {
		t.Errorf("%d bytes gave %d messages and %v", len(file), n, err)
	}
	file = record(t, &pb.Checkpoint{Nodes: []*pb.Node{{Name: strings.Repeat("x", 2<<20)}}}, nil)
	if _, err := read(t, file, 1<<20, nil); !errors.Is(err, recording.ErrTooLarge) {
		t.Errorf("a large checkpoint gave %v", err)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for file, want := range map[string]string{
		"":                          "not a recording",
		"kind: Pod\n":               "not a recording",
		strings.Repeat("x", 10_000): "not a recording",
		"joiner recording 999\n":    "use a newer release",
		"joiner recording 1\n":      "cut short",
	} {
		if _, err := read(t, []byte(file), recording.DefaultLimit, nil); !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %v, want %q", file, err, want)
		}
	}
}

func TestAGapIsNotWritten(t *testing.T) {
	w, err := recording.NewWriter(io.Discard, &pb.RecordingHeader{}, &pb.Checkpoint{Sequence: 9})
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Write(entries(1, 0)[0]); err == nil {
		t.Error("message 11 was accepted after 9")
	}
}
