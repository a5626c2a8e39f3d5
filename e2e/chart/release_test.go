package chart_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

const natsHost = "joiner-nats." + namespace + ".svc"

// release is the installed chart. No image can run here, so it does a kubelet's part: it fills each pod's
// volumes and variables from the API server, and runs the same program on loopback.
type release struct {
	*stack.Stack
	t   *testing.T
	ctx context.Context

	ca      string // a file
	natsLog string // a file
	servers []*server.Server
}

func (r *release) helm(args ...string) {
	r.t.Helper()
	_, err := helm(r.t, r.Addresses.Kubeconfig, args...)
	must(r.t, err)
}

func (r *release) file(name string, data []byte) string {
	r.t.Helper()
	file := filepath.Join(r.t.TempDir(), name)
	must(r.t, os.WriteFile(file, data, 0o600))
	return file
}

func (r *release) secret(name string) map[string][]byte {
	r.t.Helper()
	secret, err := r.Kube.CoreV1().Secrets(namespace).Get(r.ctx, name, metav1.GetOptions{})
	must(r.t, err)
	return secret.Data
}

func (r *release) addSecret(name string, data map[string][]byte) {
	r.t.Helper()
	_, err := r.Kube.CoreV1().Secrets(namespace).Create(r.ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}, metav1.CreateOptions{})
	must(r.t, err)
}

// addCertificate makes a Secret for NATS, with a certificate that is its own authority.
func (r *release) addCertificate(name string) {
	r.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(r.t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		DNSNames: []string{natsHost}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(r.t, err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	must(r.t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	r.addSecret(name, map[string][]byte{corev1.TLSCertKey: certPEM, corev1.TLSPrivateKeyKey: keyPEM})
	r.ca = r.file("ca.crt", certPEM)
}

// kubeconfig returns one with a ServiceAccount's token.
func (r *release) kubeconfig(account string) string {
	r.t.Helper()
	token, err := r.Kube.CoreV1().ServiceAccounts(namespace).CreateToken(r.ctx, account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(r.t, err)
	config, err := clientcmd.LoadFromFile(r.Addresses.Kubeconfig)
	must(r.t, err)
	for _, user := range config.AuthInfos {
		user.Token = token.Status.Token
	}
	data, err := clientcmd.Write(*config)
	must(r.t, err)
	return r.file("kubeconfig", data)
}

// pod waits for one of a component's pods, which shows that the namespace's restricted profile admits it.
func (r *release) pod(component string) (pod corev1.Pod) {
	r.t.Helper()
	must(r.t, scenario.Await(r.ctx, "a pod of "+component, func(ctx context.Context) error {
		list, err := r.Kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=" + component})
		if err != nil || len(list.Items) == 0 {
			return errors.Join(errors.New("there is none"), err)
		}
		pod = list.Items[0]
		return nil
	}))
	return pod
}

// mount fills a directory for each of a pod's volumes. It returns pairs of a mount path and its directory,
// and whether Kubernetes gave the pod a token.
func (r *release) mount(pod corev1.PodSpec) (paths []string, token bool) {
	r.t.Helper()
	dirs := map[string]string{}
	for _, volume := range pod.Volumes {
		dirs[volume.Name] = r.t.TempDir()
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			token = token || source.ServiceAccountToken != nil
			for name, data := range r.project(source) {
				must(r.t, os.WriteFile(filepath.Join(dirs[volume.Name], name), data, 0o600))
			}
		}
	}
	for _, mount := range pod.Containers[0].VolumeMounts {
		paths = append(paths, mount.MountPath, dirs[mount.Name])
	}
	return paths, token
}

func (r *release) project(source corev1.VolumeProjection) map[string][]byte {
	r.t.Helper()
	data, items := map[string][]byte{}, []corev1.KeyToPath(nil)
	switch {
	case source.Secret != nil:
		data, items = r.secret(source.Secret.Name), source.Secret.Items
	case source.ConfigMap != nil:
		found, err := r.Kube.CoreV1().ConfigMaps(namespace).Get(r.ctx, source.ConfigMap.Name, metav1.GetOptions{})
		must(r.t, err)
		for key, value := range found.Data {
			data[key] = []byte(value)
		}
		items = source.ConfigMap.Items
	}
	if len(items) == 0 {
		return data
	}
	files := map[string][]byte{}
	for _, item := range items {
		files[item.Path] = data[item.Key]
	}
	return files
}

// variables returns a container's environment as NAME=VALUE.
func (r *release) variables(pod string, container corev1.Container) (env []string) {
	r.t.Helper()
	var earlier []string
	for _, variable := range container.Env {
		value := strings.NewReplacer(earlier...).Replace(variable.Value)
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.SecretKeyRef != nil:
			value = string(r.secret(from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
		case from.FieldRef.FieldPath == "metadata.name":
			value = pod
		}
		env, earlier = append(env, variable.Name+"="+value), append(earlier, "$("+variable.Name+")", value)
	}
	return env
}

// startNATS runs the StatefulSet's servers from its config, and waits as its startup probe does.
func (r *release) startNATS() {
	r.t.Helper()
	set, err := r.Kube.AppsV1().StatefulSets(namespace).Get(r.ctx, "joiner-nats", metav1.GetOptions{})
	must(r.t, err)
	pod := r.pod("nats").Spec
	var routes []string
	for i := range *set.Spec.Replicas {
		address, err := r.FreeAddress(r.ctx)
		must(r.t, err)
		routes = append(routes, fmt.Sprintf("%s-%d.%s.%s.svc:6222", set.Name, i, set.Spec.ServiceName, namespace), address)
	}
	r.natsLog = r.file("nats.log", nil)
	for i := range int(*set.Spec.Replicas) {
		paths, _ := r.mount(pod)
		local := strings.NewReplacer(append(paths, routes...)...)
		for _, variable := range r.variables(fmt.Sprintf("%s-%d", set.Name, i), pod.Containers[0]) {
			name, value, _ := strings.Cut(local.Replace(variable), "=")
			r.t.Setenv(name, value)
		}
		file := local.Replace(pod.Containers[0].Args[1])
		conf, err := os.ReadFile(file)
		must(r.t, err)
		must(r.t, os.WriteFile(file, []byte(local.Replace(string(conf))), 0o600))
		options, err := server.ProcessConfigFile(file)
		must(r.t, err)
		route, err := net.ResolveTCPAddr("tcp", routes[2*i+1])
		must(r.t, err)
		options.Host, options.HTTPHost, options.Cluster.Host = "127.0.0.1", "127.0.0.1", "127.0.0.1"
		options.Port, options.HTTPPort, options.Cluster.Port = server.RANDOM_PORT, server.RANDOM_PORT, route.Port
		options.NoSigs, options.LogFile = true, r.natsLog
		s, err := server.NewServer(options)
		must(r.t, err)
		s.ConfigureLogger()
		s.Start()
		r.t.Cleanup(s.Shutdown)
		r.servers = append(r.servers, s)
	}
	container := pod.Containers[0]
	for _, s := range r.servers {
		for _, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
			r.awaitProbe("http://"+s.MonitorAddr().String(), probe)
		}
	}
}

func (r *release) awaitProbe(url string, probe *corev1.Probe) {
	r.t.Helper()
	must(r.t, scenario.Await(r.ctx, url+probe.HTTPGet.Path, func(ctx context.Context) error {
		_, err := stack.Get(ctx, url+probe.HTTPGet.Path)
		return err
	}))
}

func (r *release) natsURL() string {
	var urls []string
	for _, s := range r.servers {
		urls = append(urls, s.ClientURL())
	}
	return strings.Join(urls, ",")
}

// startServices returns those that Kubernetes gave a token.
func (r *release) startServices() (withToken []stack.Part) {
	r.t.Helper()
	containers := map[stack.Part]corev1.Container{}
	for _, service := range stack.Services() {
		pod := r.pod(string(service))
		containers[service] = pod.Spec.Containers[0]
		paths, token := r.mount(pod.Spec)
		local := strings.NewReplacer(append(paths, "nats://"+natsHost+":4222", r.natsURL())...)
		var args []string
		for _, arg := range containers[service].Args {
			args = append(args, local.Replace(arg))
		}
		if token {
			withToken, args = append(withToken, service), append(args, "--kubeconfig="+r.kubeconfig(pod.Spec.ServiceAccountName))
		}
		must(r.t, r.SpawnWith(service, args, r.variables(pod.Name, containers[service])))
	}
	must(r.t, r.WaitReady(r.ctx, stack.Services()...))
	for service, container := range containers {
		r.awaitProbe(r.Addresses.Services[service], container.LivenessProbe)
		r.awaitProbe(r.Addresses.Services[service], container.ReadinessProbe)
	}
	return withToken
}
