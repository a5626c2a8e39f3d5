// Package bus is Joiner's use of NATS: the log, leases and checkpoints.
package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Version is the newest stream format that this release reads, and the one it creates.
const Version = 1

const (
	metadataEpoch   = "joiner.sh/epoch"
	metadataVersion = "joiner.sh/version"
)

// ErrNoLog means that the cluster's stream does not exist yet.
var ErrNoLog = errors.New("the log does not exist: check --cluster, or start a service that publishes")

// Config says where the log is, and how to create it if it is missing.
type Config struct {
	URL     string
	Cluster string
	Name    string // of the client, as NATS' monitoring shows it

	MaxAge   time.Duration
	MaxBytes int64
	Replicas int

	// Timeout bounds one request to NATS, and Poll is how often a reader looks for a new epoch.
	Timeout time.Duration
	Poll    time.Duration
}

// DefaultConfig returns the settings that flags start from.
func DefaultConfig() Config {
	return Config{
		URL: nats.DefaultURL, MaxAge: 7 * 24 * time.Hour, MaxBytes: 1 << 30, Replicas: 1,
		Timeout: 3 * time.Second, Poll: time.Second,
	}
}

// Bus is a connection to one cluster's log.
type Bus struct {
	config Config
	conn   *nats.Conn
	js     jetstream.JetStream
	log    *slog.Logger
}

// The names that EKS allows, which are also safe as a subject token.
var clusterName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z_-]{0,99}$`)

// Connect returns at once, and keeps trying to reach NATS until Close.
func Connect(config Config, log *slog.Logger) (*Bus, error) {
	if !clusterName.MatchString(config.Cluster) {
		return nil, fmt.Errorf("cluster name %q must be 1 to 100 letters, digits, - or _: set --cluster", config.Cluster)
	}
	conn, err := nats.Connect(config.URL,
		nats.Name(config.Name), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(config.Poll/4), nats.PingInterval(config.Timeout), nats.IgnoreAuthErrorAbort(),
		// A buffered publish could be sent after its caller had given up on it.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS error", "error", err) }),
	)
	if bad := (*url.Error)(nil); errors.As(err, &bad) {
		err = bad.Err // without the URL, which may hold a password
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w: check --nats-url", err)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(config.Timeout))
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return &Bus{config: config, conn: conn, js: js, log: log}, nil
}

// Close ends the connection.
func (b *Bus) Close() { b.conn.Close() }

// Connected reports whether NATS is reachable now.
func (b *Bus) Connected() bool { return b.conn.IsConnected() }

// Info describes the log at one moment.
type Info struct {
	Epoch string
	// First and Last are the sequences that retention has kept.
	First, Last uint64
	FirstTime   time.Time
}

// Info returns the state of the log, or ErrNoLog.
func (b *Bus) Info(ctx context.Context) (Info, error) {
	_, info, err := b.stream(ctx)
	return info, err
}

func (b *Bus) stream(ctx context.Context) (jetstream.Stream, Info, error) {
	if !b.Connected() {
		return nil, Info{}, errors.New("NATS is not reachable: check --nats-url")
	}
	ctx, cancel := context.WithTimeout(ctx, b.config.Timeout)
	defer cancel()
	stream, err := b.js.Stream(ctx, b.streamName())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, Info{}, ErrNoLog
	}
	if err != nil {
		return nil, Info{}, fmt.Errorf("look up stream %s: %w", b.streamName(), err)
	}
	info := stream.CachedInfo()
	epoch, version := info.Config.Metadata[metadataEpoch], info.Config.Metadata[metadataVersion]
	if n, err := strconv.Atoi(version); err != nil || epoch == "" {
		return nil, Info{}, fmt.Errorf("stream %s is not Joiner's: delete it, or use another --cluster", b.streamName())
	} else if n > Version {
		return nil, Info{}, fmt.Errorf("stream %s has format version %d, and this release reads up to %d: use a newer release",
			b.streamName(), n, Version)
	}
	return stream, Info{
		Epoch: epoch, First: max(info.State.FirstSeq, 1), Last: info.State.LastSeq, FirstTime: info.State.FirstTime,
	}, nil
}

// Ensure creates the log with a new epoch if it is missing. An existing stream keeps its settings.
func (b *Bus) Ensure(ctx context.Context) error {
	if _, err := b.Info(ctx); !errors.Is(err, ErrNoLog) {
		return err
	}
	_, err := b.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: b.streamName(), Description: "Joiner's event log", Subjects: []string{b.prefix() + ">"},
		Storage: jetstream.FileStorage, Replicas: b.config.Replicas,
		MaxAge: b.config.MaxAge, MaxBytes: b.config.MaxBytes, DenyDelete: true,
		Metadata: map[string]string{metadataEpoch: NewID(), metadataVersion: strconv.Itoa(Version)},
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return fmt.Errorf("create stream %s: %w", b.streamName(), err)
	}
	return nil
}

// NewID returns 50 random bits as ten lower-case characters.
func NewID() string { return strings.ToLower(rand.Text()[:10]) }

func (b *Bus) streamName() string { return "joiner-" + b.config.Cluster }
func (b *Bus) prefix() string     { return "joiner." + b.config.Cluster + "." }

// Subject returns where a publisher's events of one type go.
func (b *Bus) Subject(publisher pb.Publisher, eventType string) string {
	return b.prefix() + string(publisher) + "." + eventType
}
