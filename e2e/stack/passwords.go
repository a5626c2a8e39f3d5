package stack

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"joiner.sh/joiner/deploy/chart"
	"joiner.sh/joiner/internal/bus"
)

const (
	passwordFile       = "password"
	natsConfigFile     = "nats.conf"
	readerPasswordFile = "nats-password"
)

// WritePasswords locks NATS as the chart does. Each service's password goes in DIR/SERVICE, which compose
// shows to that service alone. DIR/nats gets the server's config and the CLI's password. Earlier passwords are kept.
func WritePasswords(dir string) error {
	passwords := map[string]string{}
	for _, role := range chart.Roles() {
		file := filepath.Join(dir, role, passwordFile)
		if role == bus.RoleReader {
			file = filepath.Join(dir, string(NATS), readerPasswordFile)
		}
		password, err := os.ReadFile(file)
		if errors.Is(err, os.ErrNotExist) {
			password = []byte(rand.Text())
			err = share(file, password)
		}
		if err != nil {
			return err
		}
		passwords[role] = string(password)
	}
	account, err := chart.Account(Cluster, passwords)
	if err != nil {
		return err
	}
	return share(filepath.Join(dir, string(NATS), natsConfigFile), []byte("accounts {\n"+account+"\n}\n"))
}

// share writes a file for a container that runs as another user.
func share(file string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}

// copyReaderPassword fetches the CLI's password, and returns its file.
func (c *Compose) copyReaderPassword(ctx context.Context) (string, error) {
	container, err := c.output(ctx, "ps", "--quiet", string(NATS))
	if err != nil {
		return "", err
	}
	file := filepath.Join(c.dir, readerPasswordFile)
	if _, err := output(ctx, c.root, nil, "docker", "cp", container+":/nats/"+readerPasswordFile, file); err != nil {
		return "", err
	}
	return file, os.Chmod(file, 0o600)
}
