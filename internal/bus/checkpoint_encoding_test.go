package bus

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func zipped(t *testing.T, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if _, err := zip.Write(data); errors.Join(err, zip.Close()) != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestACheckpointInPartsIsOneMessage(t *testing.T) {
	const limit = 4 << 20
	want := &pb.Checkpoint{Version: 1, Epoch: "e", Nodes: []*pb.Node{{Name: "n"}}, Pods: []*pb.PodState{{}}}
	for i := range 3 * podsPerPart {
		want.Pods = append(want.Pods, &pb.PodState{Pod: &pb.Pod{Uid: strconv.Itoa(i), Spec: &pb.PodSpec{Hash: strings.Repeat("h", 1000)}}})
	}
	want.ProtoReflect().SetUnknown(protowire.AppendFixed64(protowire.AppendTag(nil, 9999, protowire.Fixed64Type), 7))
	packed, err := pack(want)
	if err != nil {
		t.Fatal(err)
	}
	unzip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unzip)
	if whole := (&pb.Checkpoint{}); errors.Join(err, proto.Unmarshal(data, whole)) != nil || !proto.Equal(whole, want) {
		t.Errorf("a reader that takes it whole gets another checkpoint (%v)", err)
	}
	got, err := unpack(packed, limit)
	if err != nil || !proto.Equal(got, want) {
		t.Fatalf("reading it in parts gives another checkpoint (%v)", err)
	}
	if got.GetPods()[1].GetPod().GetSpec() != got.GetPods()[podsPerPart].GetPod().GetSpec() {
		t.Error("replicas do not share their spec")
	}

	for want, packed := range map[string][]byte{
		"unexpected EOF": zipped(t, data[:len(data)-1]),
		"expands past":   zipped(t, protowire.AppendBytes(protowire.AppendTag(nil, 6, protowire.BytesType), make([]byte, limit))),
		"past 4 MiB":     zipped(t, bytes.Repeat(data, 2)),
		"not a protobuf": zipped(t, []byte("\xff not protobuf")),
		"is not a proto": zipped(t, protowire.AppendTag(nil, 6, protowire.StartGroupType)),
		"checksum":       append(bytes.Clone(packed[:len(packed)-8]), make([]byte, 8)...),
	} {
		if _, err := unpack(packed, limit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}
