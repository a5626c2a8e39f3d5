package launcher_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// An answerer gives its own answers in place of the simulator's, for an account that the simulator cannot be.
// It returns the elements of the answer to a request's form, or "" to leave the call to the simulator.
type answerer func(form string) string

func (a answerer) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		form, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		if elements := a(string(form)); elements != "" {
			answer := httptest.NewRecorder()
			_, _ = answer.WriteString("<Response>" + elements + "</Response>")
			return answer.Result(), nil
		}
		request.Body = io.NopCloser(bytes.NewReader(form))
	}
	return http.DefaultTransport.RoundTrip(request)
}

func TestSpotPricesOutlastAnEmptyOrPartialAnswer(t *testing.T) {
	var prices atomic.Pointer[string]
	a := newAccount(t)
	a.access.HTTPClient = answerer(func(form string) string {
		if prices.Load() != nil && strings.Contains(form, "Action=DescribeSpotPriceHistory") {
			return "<spotPriceHistorySet>" + *prices.Load() + "</spotPriceHistorySet>"
		}
		return ""
	})
	market := a.market()
	offerings := func() (n int) {
		types, err := market.Types(t.Context(), time.Now())
		a.check(err)
		for _, listed := range types {
			n += len(listed.GetPrices())
		}
		return n
	}
	want := offerings()
	for _, items := range []string{
		"", "<item><instanceType>m5.large</instanceType><availabilityZone>us-west-2a</availabilityZone><spotPrice>0.03</spotPrice></item>",
	} {
		if prices.Store(&items); offerings() != want {
			t.Errorf("the answer %q left fewer than %d offerings", items, want)
		}
	}
	prices.Store(new(""))
	if market = a.market(); offerings() != want {
		t.Error("an empty first answer left no modelled spot prices")
	}
}

func TestAHugeClassStopsNoOther(t *testing.T) {
	many := func(list, item string) string {
		var items strings.Builder
		for i := range 20_000 {
			fmt.Fprintf(&items, "<item>"+item+"</item>", i)
		}
		return "<" + list + ">" + items.String() + "</" + list + ">"
	}
	answers := map[string]string{
		"DescribeSubnets":        many("subnetSet", "<subnetId>subnet-%017d</subnetId><availabilityZone>us-west-2a</availabilityZone>"),
		"DescribeSecurityGroups": many("securityGroupInfo", "<groupId>sg-%017d</groupId><groupName>"+strings.Repeat("n", 40)+"</groupName>"),
		"DescribeImages":         many("imagesSet", "<imageId>ami-%017d</imageId><architecture>x86_64</architecture>"),
	}
	a := newAccount(t)
	a.access.HTTPClient = answerer(func(form string) string {
		for action, answer := range answers {
			if strings.Contains(form, "Action="+action) && strings.Contains(form, "everything") {
				return answer
			}
		}
		return ""
	})
	r, everything := newRig(a), []*pb.ResourceTerm{{Name: "everything"}}
	huge := defaultClass()
	huge.Uid, huge.Name, huge.InstanceProfile = "huge", "huge", strings.Repeat("p", 800_000)
	huge.SubnetTerms, huge.SecurityGroupTerms, huge.ImageTerms = everything, everything, []*pb.ImageTerm{{Name: "everything"}}
	for range 5000 {
		huge.ImageTerms = append(huge.ImageTerms, &pb.ImageTerm{})
	}
	resolved, err := a.resolver().Resolve(t.Context(), huge, time.Now())
	if size := proto.Size(resolved.Resolution); err != nil || size > 128<<10 {
		t.Fatalf("its resolution has %d bytes: %v", size, err)
	}
	r.publish(r.watcher, &pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: huge}})
	r.awaitWorld("its problems", func(w *world.World) bool {
		problems := fmt.Sprint(w.Resolutions["huge"].GetProblems())
		return strings.Contains(problems, "20000 subnets match") && strings.Contains(problems, "20000 security groups match")
	})
	r.request("l1", 1, spot, "m5.large")
	r.launched("l1")
}
