package launcher

import (
	"context"
	"fmt"
	"slices"
	"strings"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
)

// onlyReads fails every call that could change something before it is sent, whatever the role allows.
// It goes by what is known to be harmless: ReceiveMessage, for one, hides a message from its rightful reader.
func onlyReads(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("JoinerShadow", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		action := awsmiddleware.GetOperationName(ctx)
		if !slices.ContainsFunc([]string{"Describe", "Get", "List"}, func(verb string) bool { return strings.HasPrefix(action, verb) }) {
			return middleware.InitializeOutput{}, middleware.Metadata{}, fmt.Errorf("%s was not sent, as the launcher is in shadow mode", action)
		}
		return next.HandleInitialize(ctx, in)
	}), middleware.After)
}
