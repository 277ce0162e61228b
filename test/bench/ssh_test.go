package bench

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkEditOverSSH is BenchmarkEdit with a server that is far away.
func BenchmarkEditOverSSH(b *testing.B) {
	const roundTrip = 50 * time.Millisecond
	if _, err := exec.LookPath("ssh"); err != nil {
		b.Skip("the baseline needs ssh")
	}
	for _, objects := range []int{100, 10000} {
		b.Run(fmt.Sprintf("objects=%d", objects), func(b *testing.B) {
			r := newRig(b, objects, "")
			server, err := r.Git.StartSSH()
			r.Must(err)
			far := delay(b, server.Addr, roundTrip/2)
			_, hostKey, _ := strings.Cut(server.KnownHostEd25519, " ")
			r.start()
			r.Create("{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {identity: %q, known_hosts: %q}}", server.ClientKey, "[127.0.0.1]:* "+hostKey)
			r.Mirror(fmt.Sprintf("{url: %q, secretRef: {name: git}, commit: {window: 0s}, interval: 1h}", strings.Replace(server.URL(r.Repo), server.Addr, far, 1)), "{}")
			r.observeBranch(roundTrip / 2)

			person, twin := r.twin()
			keys := b.TempDir()
			r.Must(os.WriteFile(filepath.Join(keys, "key"), server.ClientKey, 0o600))
			r.Must(os.WriteFile(filepath.Join(keys, "hosts"), []byte("* "+hostKey), 0o600))
			person.git("config", "core.sshCommand", fmt.Sprintf("ssh -F none -i %[1]s/key -o IdentitiesOnly=yes -o UserKnownHostsFile=%[1]s/hosts", keys))
			person.git("remote", "set-url", "origin", strings.Replace(server.URL(twin), server.Addr, far, 1))
			r.compare(b, "git", 15, r.byHand(person))
		})
	}
}

// observeBranch takes a push to be answered some time after it has moved the branch.
func (r *rig) observeBranch(answer time.Duration) {
	ref := filepath.Join(r.Repo.Dir, "refs/heads/main")
	last, _ := os.ReadFile(ref)
	go func() {
		for range time.Tick(500 * time.Microsecond) {
			if r.T.Context().Err() != nil {
				return
			}
			if now, _ := os.ReadFile(ref); string(now) != string(last) {
				last = now
				time.Sleep(answer)
				r.pushed <- time.Now()
			}
		}
	}()
}

// delay returns the address of a proxy that holds up all data, in each direction.
func delay(b *testing.B, server string, by time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if upstream, err := net.Dial("tcp", server); err == nil {
				go relay(upstream, client, by)
				go relay(client, upstream, by)
			}
		}
	}()
	return listener.Addr().String()
}

func relay(to io.WriteCloser, from io.Reader, by time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(by)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
	_ = to.Close()
}
