package stack

import (
	"encoding/json"
	"os"
	"path/filepath"
)

const addressesFile = "stack.json"

// Addresses say where a running stack is. They stand in stack.json in its directory.
type Addresses struct {
	Cluster    string          `json:"cluster"`
	NATSURL    string          `json:"natsURL"`
	Kubeconfig string          `json:"kubeconfig"`
	APIServer  string          `json:"apiServerURL"`
	EC2URL     string          `json:"ec2URL"`
	Services   map[Part]string `json:"serviceURLs"`
	// NATSPasswordFile holds the read-only password, if NATS is locked.
	NATSPasswordFile string `json:"natsPasswordFile,omitempty"`
	// NATSCAFile holds the authority to trust, if NATS has TLS.
	NATSCAFile string `json:"natsCAFile,omitempty"`
}

func newAddresses(dir string, listen map[Part]string) Addresses {
	a := Addresses{
		Cluster:    Cluster,
		NATSURL:    "nats://" + listen[NATS],
		Kubeconfig: filepath.Join(dir, kubeconfigFile),
		APIServer:  "https://" + listen[APIServer],
		EC2URL:     "http://" + listen[EC2Sim],
		Services:   map[Part]string{},
	}
	for _, service := range Services() {
		a.Services[service] = "http://" + listen[service]
	}
	return a
}

func (a Addresses) write(dir string) error {
	data, err := json.MarshalIndent(a, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, addressesFile), append(data, '\n'), 0o600)
}
