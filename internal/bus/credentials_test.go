package bus_test

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"k8s.io/apimachinery/pkg/util/wait"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/bus/bustest"
)

const secret = "hunter2hunter2"

// sure unwraps a result that only a broken test can fail to get.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func secretFile(t *testing.T, content []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func connectWith(t *testing.T, server *bustest.Server, credentials bus.Credentials) *bus.Bus {
	t.Helper()
	config := server.Config()
	config.Credentials = credentials
	b := sure(bus.Connect(config, slog.New(slog.DiscardHandler)))
	t.Cleanup(b.Close)
	return b
}

// awaitReason waits until Unreachable says something, or with no phrase until it is nil.
func awaitReason(t *testing.T, b *bus.Bus, phrase string) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		err := b.Unreachable()
		return err == nil && phrase == "" || err != nil && phrase != "" && strings.Contains(err.Error(), phrase), nil
	})
	if err != nil {
		t.Fatalf("the bus says %v, want %q", b.Unreachable(), phrase)
	}
}

func TestAPasswordIsReadAgainAtEachAttempt(t *testing.T) {
	server := bustest.StartWith(t, `authorization { user: "test.reader", password: `+secret+` }`)
	file := secretFile(t, []byte("old"))
	b := connectWith(t, server, bus.Credentials{PasswordFile: file})
	if err := b.Unreachable(); err == nil || !strings.Contains(err.Error(), "refused the credential") {
		t.Errorf("at once the bus says %v, want the refusal", err)
	}
	if err := os.WriteFile(file, []byte(secret+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	awaitReason(t, b, "")
}

func TestAnNKey(t *testing.T) {
	user := sure(nkeys.CreateUser())
	server := bustest.StartWith(t, fmt.Sprintf(`authorization { users: [{nkey: %s}] }`, sure(user.PublicKey())))
	awaitReason(t, connectWith(t, server, bus.Credentials{NKeyFile: secretFile(t, sure(user.Seed()))}), "")
	awaitReason(t, connectWith(t, server, bus.Credentials{Fetched: &bus.Fetched{NKey: sure(user.Seed())}}), "")
	stranger := sure(sure(nkeys.CreateUser()).Seed())
	awaitReason(t, connectWith(t, server, bus.Credentials{NKeyFile: secretFile(t, stranger)}), "refused the credential")
}

func TestACredentialsFile(t *testing.T) {
	operator, system, account := sure(nkeys.CreateOperator()), sure(nkeys.CreateAccount()), sure(nkeys.CreateAccount())
	user := sure(nkeys.CreateUser())
	systemID, accountID := sure(system.PublicKey()), sure(account.PublicKey())
	server := bustest.StartWith(t, fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%s: %q, %s: %q}\n",
		sure(jwt.NewOperatorClaims(sure(operator.PublicKey())).Encode(operator)), systemID,
		systemID, sure(jwt.NewAccountClaims(systemID).Encode(operator)), accountID, sure(jwt.NewAccountClaims(accountID).Encode(operator))))
	creds := sure(jwt.FormatUserConfig(sure(jwt.NewUserClaims(sure(user.PublicKey())).Encode(account)), sure(user.Seed())))
	awaitReason(t, connectWith(t, server, bus.Credentials{CredsFile: secretFile(t, creds)}), "")
	awaitReason(t, connectWith(t, server, bus.Credentials{Fetched: &bus.Fetched{Creds: creds}}), "")
	awaitReason(t, connectWith(t, server, bus.Credentials{}), "refused the credential")
}

// selfSigned returns the files of a certificate that serves as authority, server and client.
func selfSigned(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	key := sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	der := sure(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return secretFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		secretFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: sure(x509.MarshalPKCS8PrivateKey(key))}))
}

func TestTLS(t *testing.T) {
	cert, key := selfSigned(t)
	other, _ := selfSigned(t)
	server := bustest.StartWith(t, fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true }", cert, key))
	if err := connectWith(t, server, bus.Credentials{CAFile: cert, CertFile: cert, KeyFile: key}).Ensure(t.Context()); err != nil {
		t.Error(err)
	}
	awaitReason(t, connectWith(t, server, bus.Credentials{CAFile: other, CertFile: cert, KeyFile: key}), "TLS with NATS failed")
	awaitReason(t, connectWith(t, server, bus.Credentials{CAFile: cert}), "TLS with NATS failed")
	awaitReason(t, connectWith(t, bustest.Start(t), bus.Credentials{CAFile: cert}), "TLS with NATS failed")
}

func TestBadCredentialsAreNamedAndNeverQuoted(t *testing.T) {
	server, file := bustest.Start(t), secretFile(t, []byte(secret))
	for _, test := range []struct {
		url         string
		credentials bus.Credentials
		want        string
	}{
		{url: "nats://user:" + secret + "/@127.0.0.1:4222", want: "--nats-url"},
		{credentials: bus.Credentials{PasswordFile: secret}, want: "--nats-password-file: read the file"},
		{credentials: bus.Credentials{PasswordFile: secretFile(t, nil)}, want: "--nats-password-file: the file is empty"},
		{credentials: bus.Credentials{NKeyFile: secret}, want: "--nats-nkey-file: read the file"},
		{credentials: bus.Credentials{NKeyFile: file}, want: "--nats-nkey-file"},
		{credentials: bus.Credentials{CredsFile: file + ".missing"}, want: "--nats-creds-file"},
		{credentials: bus.Credentials{CAFile: file}, want: "--nats-ca-file"},
		{credentials: bus.Credentials{CertFile: file, KeyFile: file}, want: "--nats-cert-file"},
		{credentials: bus.Credentials{CertFile: file}, want: "set both"},
		{credentials: bus.Credentials{User: "user"}, want: "--nats-user needs"},
		{credentials: bus.Credentials{PasswordFile: file, NKeyFile: file}, want: "only one"},
	} {
		config := server.Config()
		if config.Credentials = test.credentials; test.url != "" {
			config.URL = test.url
		}
		var logged bytes.Buffer
		b, err := bus.Connect(config, slog.New(slog.NewTextHandler(&logged, nil)))
		if err == nil {
			b.Close()
			err = errors.New("no error")
		}
		if !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error()+logged.String(), secret) {
			t.Errorf("got %q, want %q and no secret", err, test.want)
		}
	}
}
