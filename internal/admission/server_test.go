package admission_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/testr"
	"github.com/prometheus/client_golang/prometheus"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"backflow.dev/backflow/internal/admission"
	"backflow.dev/backflow/internal/author"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/test/cluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(dir, name string, content []byte) string {
	path := filepath.Join(dir, name)
	return must(path, os.WriteFile(path, content, 0o600))
}

// clientCertificate is its own authority.
func clientCertificate(name string) (cert, key []byte) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), must(keyutil.MarshalPrivateKeyToPEM(private))
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, 90*time.Second, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// shard is a webhook that covers the ConfigMaps of the namespace default.
type shard struct {
	admission.Options
	t      *testing.T
	client kubernetes.Interface
}

func startShard(t *testing.T, c *cluster.Cluster, name string, configure func(*admission.Options)) shard {
	address := must(cluster.FreeAddresses(1))[0]
	s := shard{t: t, client: kubernetes.NewForConfigOrDie(c.Config), Options: admission.Options{
		Name: name, Namespace: "default", BindAddress: address, URL: &url.URL{Scheme: "https", Host: address},
		Ledger: author.NewLedger(func(author.Outcome) {}), Targets: admission.NewTargets(), KeepEdits: true,
		Reviews: prometheus.NewCounter(prometheus.CounterOpts{}), Log: testr.New(t),
	}}
	configure(&s.Options)
	scope := admission.Scope{Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Namespace: "default"}
	s.Targets.Set(&admission.Target{Collections: map[admission.Scope]admission.Collection{scope: {Type: &object.Type{}}}, Rules: &object.Rules{}})
	server, done := must(admission.Start(c.Config, s.Options)), make(chan error)
	go func() { done <- server.Lead(t.Context()) }()
	t.Cleanup(func() {
		<-done
		server.Stop()
	})
	return s
}

func (s shard) waitHearing() {
	s.t.Helper()
	eventually(s.t, s.Name+" to know a creator", func() bool {
		created := must(s.client.CoreV1().ConfigMaps("default").
			Create(s.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}}, metav1.CreateOptions{}))
		creator, _ := s.Ledger.Creator(created.UID)
		return creator.User == "admin"
	})
}

// waitRegistered waits for a configuration that passes the test.
func (s shard) waitRegistered(test func(registrationv1.WebhookClientConfig) bool) (config registrationv1.WebhookClientConfig) {
	s.t.Helper()
	eventually(s.t, "the configuration of "+s.Name, func() bool {
		live, err := s.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(s.t.Context(), s.Name, metav1.GetOptions{})
		if err == nil {
			config = live.Webhooks[0].ClientConfig
		}
		return err == nil && test(config)
	})
	return config
}

func anyConfig(registrationv1.WebhookClientConfig) bool { return true }

func TestWithTheAPIServer(t *testing.T) {
	log.SetLogger(logr.Discard())
	dir := t.TempDir()
	serverCert, serverKey := clientCertificate("kube-apiserver")
	kubeconfig := write(dir, "kubeconfig", fmt.Appendf(nil, "{apiVersion: v1, kind: Config, users: [{name: '*', user: {client-certificate: %q, client-key: %q}}]}",
		write(dir, "client.crt", serverCert), write(dir, "client.key", serverKey)))
	plugins := write(dir, "admission.yaml", fmt.Appendf(nil, `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: ValidatingAdmissionWebhook
  configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: %q}
`, kubeconfig))
	c := must(cluster.Start(t.Context(), cluster.Options{APIServerFlags: map[string]string{"admission-control-config-file": plugins}}))
	t.Cleanup(func() { must(0, c.Stop()) })

	t.Run("it believes only the API server", func(t *testing.T) {
		nodeCert, nodeKey := clientCertificate("a-node")
		s := startShard(t, c, "verifying", func(o *admission.Options) {
			o.ClientCAFile, o.ClientNames = write(dir, "clients.crt", fmt.Appendf(nil, "%s%s", serverCert, nodeCert)), []string{"kube-apiserver"}
		})
		s.waitHearing()
		config := s.waitRegistered(anyConfig)
		const review = `{"request":{"operation":"CREATE","userInfo":{"username":"alice"},"object":{"metadata":{"name":"a","uid":"made-up"}}}}`
		post := func(url, body string, certs ...tls.Certificate) int {
			client := http.Client{Transport: &http.Transport{
				DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: must(certutil.NewPoolFromBytes(config.CABundle)), Certificates: certs},
			}}
			response, err := client.Post(url, "application/json", strings.NewReader(body))
			if err != nil {
				return 0
			}
			defer response.Body.Close()
			return response.StatusCode
		}
		server := must(tls.X509KeyPair(serverCert, serverKey))
		for what, status := range map[string]int{
			"no certificate":     post(*config.URL, review),
			"another name":       post(*config.URL, review, must(tls.X509KeyPair(nodeCert, nodeKey))),
			"another authority":  post(*config.URL, review, must(tls.X509KeyPair(clientCertificate("kube-apiserver")))),
			"another path":       post(s.URL.String()+"/review/wrong", review, server),
			"no replica's token": post(s.URL.String()+"/records", "{}", server),
			"nothing to amend":   post(strings.Replace(*config.URL, "/review/", "/keep/", 1), "{", server),
			"no review":          post(*config.URL, "{}", server),
			"too much":           post(*config.URL, strings.Repeat(" ", 8<<20)+review, server),
		} {
			if status/100 == 2 {
				t.Errorf("a request with %s was taken", what)
			}
		}
		if _, known := s.Ledger.Creator("made-up"); known {
			t.Error("a request that was turned away named an author")
		}
		status := post(*config.URL, review, server)
		if _, known := s.Ledger.Creator("made-up"); !known {
			t.Errorf("the same review with the right certificate got %d", status)
		}
	})

	t.Run("shards have a configuration each, and an emptied Secret is filled again", func(t *testing.T) {
		certDir := t.TempDir()
		cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		write(certDir, "tls.crt", must(cert, err))
		write(certDir, "tls.key", key)
		given := startShard(t, c, "given", func(o *admission.Options) { o.CertDir = certDir })
		issued := startShard(t, c, "issued", func(*admission.Options) {})
		issued.waitHearing()
		given.waitHearing()
		given.waitRegistered(func(config registrationv1.WebhookClientConfig) bool { return string(config.CABundle) == string(cert) })

		old := issued.waitRegistered(anyConfig)
		must(issued.client.CoreV1().Secrets("default").Update(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "issued"}}, metav1.UpdateOptions{}))
		issued.waitRegistered(func(config registrationv1.WebhookClientConfig) bool { return *config.URL != *old.URL })
		issued.waitHearing()

		given.URL, given.BindAddress = nil, "127.0.0.1:0"
		if _, err := admission.Start(c.Config, given.Options); err == nil || !strings.Contains(err.Error(), "valid for given.default.svc") {
			t.Errorf("starting with a certificate for another host: %v", err)
		}
	})

	t.Run("with no URL it is called through its Service", func(t *testing.T) {
		s := startShard(t, c, "serviced", func(o *admission.Options) { o.URL = nil })
		config := s.waitRegistered(anyConfig)
		if service := config.Service; service.Name != "serviced" || service.Namespace != "default" || *service.Port != 443 {
			t.Errorf("the Service is %v", service)
		}
		// This cluster has no Services, so call it as the API server would.
		client := http.Client{Transport: &http.Transport{
			DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: must(certutil.NewPoolFromBytes(config.CABundle)), ServerName: "serviced.default.svc"},
		}}
		response, err := client.Post("https://"+s.BindAddress+*config.Service.Path, "application/json", strings.NewReader(`{"request":{}}`))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Errorf("it answered %s", response.Status)
		}
	})
}
