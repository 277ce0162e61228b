package gitrepo

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"backflow.dev/backflow/internal/memory"
	"backflow.dev/backflow/test/cluster/gitserver"
)

func TestAMissingRepositoryIsNeverOpenedForAPush(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.origin.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		if strings.Contains(req.URL.String(), string(receivePack)) {
			t.Error("GitLab would have made the project")
		}
		http.NotFound(w, req)
	})
	wantSteadyFailure(t, f.remote, ErrDenied, "404")
}

func TestAzureDevOpsOverSSH(t *testing.T) {
	f := newSSHFixture(t, ssh.InsecureKeyExchangeDH14SHA1, ssh.KeyExchangeDHGEXSHA256)
	f.fetched()
	conn, _ := f.link.transport.(*sshTransport).client.Conn.(ssh.AlgorithmsConnMetadata)
	equal(t, ssh.KeyExchangeDHGEXSHA256, conn.Algorithms().KeyExchange)
	wantKind(t, refusal("host", "remote: Public key authentication failed.\n"), ErrDenied)
}

func TestHistoryThatIsTooLargeIsNotSearched(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.limits.objectBytes = 1 << 20
		before := f.foreign("main", "before", files{"a": "1"})
		f.foreign("main", "huge", files{"huge": strings.Repeat("x", 1<<20+1)})
		after := f.foreign("main", "removed", nil, "huge")
		f.foreign("main", "next", files{"a": "2"})
		f.foreign("main", "last", files{"a": "3"})
		tip := f.fetched()
		equal(t, true, must(f.Contains(t.Context(), tip.Commit, after))(t))
		equal(t, false, must(f.Contains(t.Context(), tip.Commit, before))(t))
		equal(t, 3, len(must(f.Log(t.Context(), tip.Commit, before, 100))(t)))
	})
}

func TestAShortageOfMemoryHidesNoHistory(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	before := f.foreign("main", "large", files{"large": strings.Repeat("x", memory.Step)})
	f.foreign("main", "removed", files{"a": "1"}, "large")
	tip := f.fetched()
	f.limits.heapBytes = 1
	_, err := f.Contains(t.Context(), tip.Commit, before)
	wantError(t, err, "does not fit in memory")
}

func TestKeepalivesOnTheSpareSessionAreAnswered(t *testing.T) {
	f := newSSHFixture(t)
	tip := f.acquainted()
	answered := make(chan int)
	go func() { answered <- f.ssh.KeepAlive() }()
	select {
	case n := <-answered:
		equal(t, 1, n)
	case <-time.After(time.Minute):
		t.Fatal("there is no answer")
	}
	f.agrees(f.publish(tip, files{"a": "1"}).Commit)
	equal(t, 1, f.server.Connections())
}

func TestCloudIdentitiesAreNamed(t *testing.T) {
	for _, key := range []string{"useAzureWorkloadIdentity", "azureServicePrincipalClientId", "gcpServiceAccountKey"} {
		_, err := ParseCredentials(secret("url", "u", key, "true"))
		wantError(t, err, key)
		must(ParseCredentials(secret("url", "u", key, "true", "password", "token")))(t)
	}
	must(ParseCredentials(secret("url", "u", "useAzureWorkloadIdentity", "false")))(t)
}

func TestTheProxyOfASecret(t *testing.T) {
	f := newSSHFixture(t)
	tip := f.publish(Tip{}, files{"a": "1"})
	equal(t, tip, must(open(t, remoteAt(t, "http://git.invalid/shop.git", "url", "u", "proxy", f.server.URL)).Fetch(t.Context()))(t))
	equal(t, tip, must(open(t, f.behindSOCKS("proxy", startSOCKS(t, f.ssh.Addr))).Fetch(t.Context()))(t))

	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://git.invalid", nil))(t)
	if via := must(proxySettings{url: f.server.URL, except: "a.invalid, git.invalid"}.forRequest(req))(t); via != nil {
		t.Errorf("noProxy has the host, which is reached by %s", via)
	}
	wantError(t, f.behindSOCKS("proxy", f.server.URL).Validate(), "proxy cannot carry SSH")
	_, err := ParseCredentials(secret("url", "u", "proxy", "proxy:3128"))
	wantError(t, err, "proxy is not")
}

// The environment is read once, so this runs in a process of its own.
func TestSSHFollowsAllProxy(t *testing.T) {
	if os.Getenv("TEST_IS_ALONE") == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = []string{"TEST_IS_ALONE=yes", "PATH=" + os.Getenv("PATH")}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	f := newSSHFixture(t)
	t.Setenv("ALL_PROXY", startSOCKS(t, f.ssh.Addr))
	must(open(t, f.behindSOCKS()).Fetch(t.Context()))(t)
}

// behindSOCKS names the server so that only a proxy can find it.
func (f *fixture) behindSOCKS(secretPairs ...string) Remote {
	_, key, _ := strings.Cut(f.ssh.KnownHostEd25519, " ")
	return remoteAt(f.t, "git@git.invalid:shop.git", append(secretPairs, "identity", string(f.ssh.ClientKey), "known_hosts", "git.invalid "+key)...)
}

// startSOCKS returns the URL of a proxy that takes one connection for git.invalid to a server.
func startSOCKS(t *testing.T, server string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		in := bufio.NewReader(client)
		for _, turn := range [][2]string{{"\x05\x01\x00", "\x05\x00"}, {"\x05\x01\x00\x03\x0bgit.invalid\x00\x16", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"}} {
			_, _ = in.Discard(len(turn[0]))
			_, _ = io.WriteString(client, turn[1])
		}
		if upstream, err := net.Dial("tcp", server); err == nil {
			defer upstream.Close()
			go func() { _, _ = io.Copy(client, upstream) }()
			_, _ = io.Copy(upstream, in)
		}
	}()
	return "socks5://" + listener.Addr().String()
}
