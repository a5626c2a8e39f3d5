package launcher

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"joiner.sh/joiner/internal/aws/nodeclass"
)

const actionCreateFleet = "CreateFleet"

// callBucket returns EC2's default rate limit for an action. Calls to other AWS services are paced in the same way.
func callBucket(action string) *rate.Limiter {
	switch {
	case strings.HasPrefix(action, "Describe") || strings.HasPrefix(action, "Get"):
		return rate.NewLimiter(20, 100)
	case strings.Contains(action, "Message"): // SQS has none
		return rate.NewLimiter(rate.Inf, 0)
	case action == "TerminateInstances":
		return rate.NewLimiter(5, 100)
	default:
		return rate.NewLimiter(5, 50)
	}
}

// A meter paces, bounds and counts each request to AWS, the SDK's own retries included.
type meter struct {
	timeout                    time.Duration
	calls, throttles, messages *prometheus.CounterVec

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
}

func newMeter(registry prometheus.Registerer, timeout time.Duration) *meter {
	m := &meter{
		timeout: timeout,
		// The core paces Fleet calls, so that none waits here while the world goes stale.
		buckets: map[string]*rate.Limiter{actionCreateFleet: rate.NewLimiter(rate.Inf, 0)},
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "joiner_aws_calls_total", Help: "Requests to AWS, by outcome: ok, error, throttled or unanswered.",
		}, []string{"action", "outcome"}),
		throttles: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "joiner_aws_throttles_total", Help: "Requests that AWS throttled, as a whole or inside a successful answer.",
		}, []string{"action"}),
		messages: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "joiner_interruption_messages_total", Help: "Messages from the interruption queue, by outcome: published, ignored, foreign or malformed.",
		}, []string{"outcome"}),
	}
	for _, f := range []fate{published, ignored, foreign, malformed} {
		m.messages.WithLabelValues(string(f))
	}
	m.throttles.WithLabelValues(actionCreateFleet) // so that the first throttle shows as an increase
	registry.MustRegister(m.calls, m.throttles, m.messages)
	return m
}

func (m *meter) install(stack *middleware.Stack) error {
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("JoinerMeter", m.handle), "Retry", middleware.After)
}

func (m *meter) bucket(action string) *rate.Limiter {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.buckets[action] = cmp.Or(m.buckets[action], callBucket(action))
	return m.buckets[action]
}

func (m *meter) handle(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	action := awsmiddleware.GetOperationName(ctx)
	if err := m.bucket(action).Wait(ctx); err != nil {
		return middleware.FinalizeOutput{}, middleware.Metadata{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	out, metadata, err := next.HandleFinalize(ctx, in)
	result := "ok"
	if err != nil {
		switch code := nodeclass.FaultOf(err).Code; {
		case code == "":
			result = "unanswered"
		case nodeclass.Throttle(code):
			result = "throttled"
			m.throttles.WithLabelValues(action).Inc()
		default:
			result = "error"
		}
	}
	m.calls.WithLabelValues(action, result).Inc()
	return out, metadata, err
}
