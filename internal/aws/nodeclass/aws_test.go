package nodeclass

import (
	"net/http"
	"testing"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

func TestServerFaults(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		want   bool
	}{{500, "InternalError", true}, {503, "RequestLimitExceeded", false}, {400, "RequestExpired", false}} {
		fault := FaultOf(&smithyhttp.ResponseError{
			Response: &smithyhttp.Response{Response: &http.Response{StatusCode: c.status}}, Err: &smithy.GenericAPIError{Code: c.code},
		})
		if !fault.Passing || fault.Server != c.want {
			t.Errorf("%d %s gave %+v", c.status, c.code, fault)
		}
	}
}
