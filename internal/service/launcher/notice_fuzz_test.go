package launcher

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// FuzzNotices holds that a message gives either a fate or notices, and that each notice can be logged and shown.
func FuzzNotices(f *testing.F) {
	const at = `"time":"2026-01-31T14:00:00Z",`
	for _, seed := range []string{
		`{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning",` + at + `"detail":{"instance-id":"i-1"}}`,
		`{"source":"aws.ec2","detail-type":"EC2 Instance Rebalance Recommendation",` + at + `"detail":{"instance-id":"i-\ud800"}}`,
		`{"source":"aws.ec2","detail-type":"EC2 Instance State-change Notification",` + at + `"detail":{"instance-id":"i-1","state":"stopped"}}`,
		`{"source":"aws.health","detail-type":"AWS Health Event",` + at + `"detail":{"service":"EC2","eventTypeCategory":"scheduledChange",` +
			`"startTime":"Sat, 7 Feb 2026 14:00:00 GMT","affectedEntities":[{"entityValue":"i-1"},{"entityValue":"i-2"}]}}`,
		`{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","time":"9999-12-31T23:59:00Z","detail":{"instance-id":"i-1"}}`,
		`null`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		notices, fate := parseNotices(body)
		if (len(notices) == 0) == (fate == "") {
			t.Fatalf("it gave %d notices and the fate %q", len(notices), fate)
		}
		for _, notice := range notices {
			if _, err := proto.Marshal(notice); err != nil {
				t.Errorf("%v cannot be published: %v", notice, err)
			}
			if notice.GetInstanceId() == "" || notice.GetKind() == pb.InterruptionKind_INTERRUPTION_KIND_UNSPECIFIED {
				t.Errorf("%v lacks an instance or a kind", notice)
			}
			if !notice.GetSentAt().IsValid() || notice.GetDeadline() != nil && !notice.GetDeadline().IsValid() {
				t.Errorf("%v has a time that JSON output cannot hold", notice)
			}
		}
	})
}
