package stack

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The files that WriteCredentials makes. docker-compose.yaml names them too.
const (
	caFile                = "ca.crt"
	servingCertFile       = "serving.crt"
	servingKeyFile        = "serving.key"
	serviceAccountKeyFile = "service-account.key"
	tokenFile             = "tokens.csv"
	kubeconfigFile        = "kubeconfig"
)

// WriteCredentials fills dir with the API server's certificate and keys, and an administrator's
// token and kubeconfig for the server at the given URL. It keeps a complete earlier set.
func WriteCredentials(dir, server string) error {
	if _, err := os.Stat(filepath.Join(dir, kubeconfigFile)); err == nil {
		return nil
	}
	certificates, servingKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost", string(APIServer)})
	if err != nil {
		return fmt.Errorf("making the API server's certificate: %w", err)
	}
	chain, err := cert.ParseCertsPEM(certificates)
	if err != nil {
		return err
	}
	ca, err := cert.EncodeCertificates(chain[len(chain)-1])
	if err != nil {
		return err
	}
	serviceAccountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return fmt.Errorf("making the service account key: %w", err)
	}
	token := rand.Text()
	for name, data := range map[string][]byte{
		caFile:                ca,
		servingCertFile:       certificates,
		servingKeyFile:        servingKey,
		serviceAccountKeyFile: serviceAccountKey,
		tokenFile:             []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return err
		}
	}
	const name = "joiner-" + Cluster
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, filepath.Join(dir, kubeconfigFile))
}
