package bus

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/spf13/pflag"
)

// RoleReader is the role of the CLI, and of any other client that is not a service.
const RoleReader = "reader"

// Credentials say how a client proves who it is, and which server it trusts.
// Secrets are named by file, so that none shows in a command line or a flag's help.
type Credentials struct {
	User         string // by default CLUSTER.ROLE
	PasswordFile string
	CredsFile    string
	NKeyFile     string

	CAFile, CertFile, KeyFile string

	// Fetched, if not nil, stands in for the files that are not named.
	Fetched *Fetched
}

// Fetched holds what a client was given by Kubernetes, and keeps off the disk. Any part may be empty.
type Fetched struct{ Password, Creds, NKey, CA []byte }

func (f *Fetched) options(user string) ([]nats.Option, error) {
	var options []nats.Option
	switch {
	case len(f.Password) > 0:
		options = append(options, nats.UserInfo(user, strings.TrimSpace(string(f.Password))))
	case len(f.Creds) > 0:
		options = append(options, nats.UserCredentialBytes(f.Creds))
	case len(f.NKey) > 0:
		key, err := nkeys.ParseDecoratedUserNKey(f.NKey)
		if err != nil {
			return nil, fmt.Errorf("the fetched NKey: %w", err)
		}
		public, err := key.PublicKey()
		if err != nil {
			return nil, fmt.Errorf("the fetched NKey: %w", err)
		}
		options = append(options, nats.Nkey(public, key.Sign))
	}
	if len(f.CA) > 0 {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(f.CA) {
			return nil, errors.New("the fetched authority is not a PEM certificate: check the chart's nats.tls.ca")
		}
		options = append(options, nats.ClientTLSConfig(nil, func() (*x509.CertPool, error) { return roots, nil }))
	}
	return options, nil
}

// Flags binds c to its flags.
func (c *Credentials) Flags(f *pflag.FlagSet) {
	f.StringVar(&c.User, "nats-user", "", "the user for --nats-password-file; by default CLUSTER.SERVICE, or CLUSTER.reader for the CLI")
	f.StringVar(&c.PasswordFile, "nats-password-file", "", "a file that holds the NATS password")
	f.StringVar(&c.CredsFile, "nats-creds-file", "", "a NATS credentials file, with a user's JWT and seed")
	f.StringVar(&c.NKeyFile, "nats-nkey-file", "", "a file that holds a NATS user's NKey seed")
	f.StringVar(&c.CAFile, "nats-ca-file", "", "require TLS, and trust the authorities in this PEM file")
	f.StringVar(&c.CertFile, "nats-cert-file", "", "a PEM client certificate for NATS")
	f.StringVar(&c.KeyFile, "nats-key-file", "", "the PEM key of --nats-cert-file")
}

// options checks each file now. All are read again at each reconnect, so a credential can be rotated.
func (c Credentials) options(defaultUser string) ([]nats.Option, error) {
	var options []nats.Option
	add := func(flag string, option nats.Option) {
		options = append(options, func(o *nats.Options) error {
			if err := option(o); err != nil {
				return &credentialError{fmt.Errorf("%s: %w", flag, err)}
			}
			return nil
		})
	}
	if c.PasswordFile != "" {
		add("--nats-password-file", c.password(defaultUser))
	}
	if c.CredsFile != "" {
		add("--nats-creds-file", nats.UserCredentials(c.CredsFile))
	}
	if c.NKeyFile != "" {
		add("--nats-nkey-file", nkey(c.NKeyFile))
	}
	switch {
	case len(options) > 1:
		return nil, errors.New("set only one of --nats-password-file, --nats-creds-file and --nats-nkey-file")
	case c.User != "" && c.PasswordFile == "":
		return nil, errors.New("--nats-user needs --nats-password-file")
	case (c.CertFile == "") != (c.KeyFile == ""):
		return nil, errors.New("set both --nats-cert-file and --nats-key-file, or neither")
	}
	if c.Fetched != nil {
		fetched, err := c.Fetched.options(defaultUser)
		if err != nil {
			return nil, err
		}
		options = append(options, fetched...)
	}
	if c.CAFile != "" {
		add("--nats-ca-file", nats.RootCAs(c.CAFile))
	}
	if c.CertFile != "" {
		add("--nats-cert-file", nats.ClientCert(c.CertFile, c.KeyFile))
	}
	return options, nil
}

// credentialError names the flag at fault, which is not --nats-url.
type credentialError struct{ error }

func (c Credentials) password(user string) nats.Option {
	if c.User != "" {
		user = c.User
	}
	return func(o *nats.Options) error {
		password, err := readPassword(c.PasswordFile)
		o.UserInfo = func() (string, string) {
			if current, err := readPassword(c.PasswordFile); err == nil {
				return user, current
			}
			return user, password
		}
		return err
	}
}

func readPassword(file string) (string, error) {
	data, err := os.ReadFile(file)
	if bad, ok := errors.AsType[*os.PathError](err); ok {
		return "", fmt.Errorf("read the file: %w", bad.Err) // without the path, which may be the password by mistake
	}
	password := strings.TrimSpace(string(data))
	if err == nil && password == "" {
		err = errors.New("the file is empty")
	}
	return password, err
}

func nkey(file string) nats.Option {
	return func(o *nats.Options) error {
		option, err := nats.NkeyOptionFromSeed(file)
		if bad, ok := errors.AsType[*os.PathError](err); ok {
			return fmt.Errorf("read the file: %w", bad.Err) // without the path, which may be the seed by mistake
		}
		if err != nil {
			return err
		}
		return option(o)
	}
}
