package launcher

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// A queue is the interruption queue, given by its name or its URL.
type queue struct {
	client SQS

	mu        sync.Mutex
	nameOrURL string
}

func (q *queue) url(ctx context.Context) (*string, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !strings.Contains(q.nameOrURL, "://") {
		out, err := q.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new(q.nameOrURL)})
		if err != nil {
			return nil, fmt.Errorf("--interruption-queue %q: %w", q.nameOrURL, err)
		}
		q.nameOrURL = aws.ToString(out.QueueUrl)
	}
	return new(q.nameOrURL), nil
}

func (t *receiveMessages) run(ctx context.Context, c *Cloud) error {
	url, err := c.queue.url(ctx)
	if err != nil {
		return err
	}
	out, err := c.queue.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: url, MaxNumberOfMessages: maxMessages, WaitTimeSeconds: max(int32(t.wait/time.Second), 1),
	})
	if err != nil {
		return err
	}
	for _, received := range out.Messages {
		m := message{receipt: aws.ToString(received.ReceiptHandle)}
		m.notices, m.fate = parseNotices(aws.ToString(received.Body))
		t.messages = append(t.messages, m)
	}
	return nil
}

func (t *deleteMessages) run(ctx context.Context, c *Cloud) error {
	url, err := c.queue.url(ctx)
	if err != nil {
		return err
	}
	input := &sqs.DeleteMessageBatchInput{QueueUrl: url}
	for i, m := range t.messages {
		c.meter.messages.WithLabelValues(string(m.fate)).Inc()
		input.Entries = append(input.Entries, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: new(m.receipt)})
	}
	out, err := c.queue.client.DeleteMessageBatch(ctx, input)
	if err == nil && len(out.Failed) > 0 {
		return fmt.Errorf("SQS kept %d messages: %s", len(out.Failed), aws.ToString(out.Failed[0].Code))
	}
	return err
}
