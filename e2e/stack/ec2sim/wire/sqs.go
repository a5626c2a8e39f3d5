package wire

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
)

const (
	maxBatch       = 10
	maxWaitSeconds = 20
	queuePoll      = 10 * time.Millisecond
)

var sqsOperations = map[string]operation{
	"GetQueueUrl": sqs(getQueueURL), "ReceiveMessage": sqs(receiveMessage), "DeleteMessageBatch": sqs(deleteMessageBatch),
}

// queueRequest has the parameters of all the simulated calls.
type queueRequest struct {
	QueueName, QueueURL                  string
	MaxNumberOfMessages, WaitTimeSeconds int
	Entries                              []struct{ ID, ReceiptHandle string }
}

func (r queueRequest) queue() string {
	if r.QueueName != "" || !strings.Contains(r.QueueURL, "/"+cloud.Account+"/") {
		return r.QueueName
	}
	return path.Base(r.QueueURL)
}

var queueNamePattern = regexp.MustCompile(`^[\w-]{1,80}$`)

func sqs(perform func(*exchange, queueRequest) ([]byte, error)) operation {
	return func(x *exchange) ([]byte, error) {
		var request queueRequest
		if err := json.Unmarshal(x.body, &request); err != nil {
			return nil, cloud.Errorf(cloud.InvalidValue, "%v", err)
		}
		if !queueNamePattern.MatchString(request.queue()) {
			return nil, cloud.Errorf("QueueDoesNotExist", "The specified queue does not exist.")
		}
		return perform(x, request)
	}
}

func getQueueURL(x *exchange, r queueRequest) ([]byte, error) {
	return json.Marshal(struct {
		URL string `json:"QueueUrl"`
	}{"http://" + x.host + "/" + cloud.Account + "/" + r.queue()})
}

// awaitMessage is the wait of a long poll. It holds no lock meanwhile.
func (s *Server) awaitMessage(ctx context.Context, x *exchange) {
	var request queueRequest
	_ = json.Unmarshal(x.body, &request) // The call itself reports a malformed one.
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(request.WaitTimeSeconds, maxWaitSeconds))*time.Second)
	defer cancel()
	for ready, tick := false, time.Tick(queuePoll); ; {
		if s.cloud(func(c *cloud.Cloud, now time.Time) { ready = c.HasMessage(now) }); ready {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func receiveMessage(x *exchange, r queueRequest) ([]byte, error) {
	if r.MaxNumberOfMessages < 0 || r.MaxNumberOfMessages > maxBatch || r.WaitTimeSeconds < 0 || r.WaitTimeSeconds > maxWaitSeconds {
		return nil, cloud.Errorf(cloud.InvalidValue, "MaxNumberOfMessages must be from 1 to %d, and WaitTimeSeconds from 0 to %d.", maxBatch, maxWaitSeconds)
	}
	type message struct {
		ID                             string `json:"MessageId"`
		ReceiptHandle, Body, MD5OfBody string
	}
	var answer struct {
		Messages []message `json:",omitempty"`
	}
	for _, m := range x.cloud.ReceiveMessages(x.now, cmp.Or(r.MaxNumberOfMessages, 1)) {
		answer.Messages = append(answer.Messages, message{m.ID, m.Receipt, m.Body, fmt.Sprintf("%x", md5.Sum([]byte(m.Body)))})
	}
	return json.Marshal(answer)
}

func deleteMessageBatch(x *exchange, r queueRequest) ([]byte, error) {
	switch {
	case len(r.Entries) == 0:
		return nil, cloud.Errorf("EmptyBatchRequest", "The batch has no entries.")
	case len(r.Entries) > maxBatch:
		return nil, cloud.Errorf("TooManyEntriesInBatchRequest", "A batch has at most %d entries.", maxBatch)
	}
	type entry struct {
		ID string `json:"Id"`
	}
	var answer struct{ Successful []entry }
	for _, e := range r.Entries {
		x.cloud.DeleteMessage(e.ReceiptHandle)
		answer.Successful = append(answer.Successful, entry{e.ID})
	}
	return json.Marshal(answer)
}
