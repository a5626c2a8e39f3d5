package launcher

import (
	"context"
	"sync"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/middleware"

	"joiner.sh/joiner/internal/aws/nodeclass"
)

// promptAnswer is how long a call may go unanswered before EC2 is probed.
const promptAnswer = time.Second

// A contact tells from the launcher's own calls, the listing above all, whether EC2 answers.
// So a healthy launcher adds no probes to the account's CloudTrail.
type contact struct {
	// trustFor is how long EC2 counts as reachable after an answer, if no other call is made.
	trustFor time.Duration

	mu         sync.Mutex
	answeredAt time.Time
	askedAt    time.Time // of the first call since then, or zero
}

// install comes before the step that gets credentials, as a replica without them is cut off too.
func (c *contact) install(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("JoinerContact", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		if awsmiddleware.GetServiceID(ctx) != ec2.ServiceID {
			return next.HandleInitialize(ctx, in)
		}
		c.asked()
		out, metadata, err := next.HandleInitialize(ctx, in)
		if err == nil || nodeclass.FaultOf(err).Code != "" {
			c.answered()
		}
		return out, metadata, err
	}), middleware.After)
}

func (c *contact) asked() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.askedAt.IsZero() {
		c.askedAt = time.Now()
	}
}

func (c *contact) answered() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answeredAt, c.askedAt = time.Now(), time.Time{}
}

func (c *contact) inDoubt() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.answeredAt) > c.trustFor || !c.askedAt.IsZero() && time.Since(c.askedAt) > promptAnswer
}

// probe makes a call of its own only when the others leave a doubt.
func (c *contact) probe(call func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if c.inDoubt() {
			return call(ctx)
		}
		return nil
	}
}
