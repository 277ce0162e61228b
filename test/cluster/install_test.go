//go:build unix

package cluster

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// newInstaller returns an installer with an empty cache and releases served on
// loopback. A micromamba script, if given, is the only program on PATH.
func newInstaller(t *testing.T, micromamba string, releases http.Handler) installer {
	t.Helper()
	bin := t.TempDir()
	if micromamba != "" {
		writeFile(t, filepath.Join(bin, "micromamba"), fmt.Sprintf("#!/bin/sh\nPATH=%q\n%s", os.Getenv("PATH"), micromamba))
	}
	t.Setenv("PATH", bin)
	server := httptest.NewServer(releases)
	t.Cleanup(server.Close)
	return installer{dir: filepath.Join(t.TempDir(), "servers"), indexURL: server.URL, log: io.Discard}
}

func TestKubebuilderAssetsComeFirst(t *testing.T) {
	dir := t.TempDir()
	want := servers{apiServer: filepath.Join(dir, "kube-apiserver"), etcd: filepath.Join(dir, "etcd")}
	writeFile(t, want.apiServer, "")
	writeFile(t, want.etcd, "")
	t.Setenv("KUBEBUILDER_ASSETS", dir)
	if got, err := findServers(t.Context(), io.Discard); err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestOneInstallServesAllAndReplacesAHalfFinishedOne(t *testing.T) {
	calls := filepath.Join(t.TempDir(), "calls")
	in := newInstaller(t, fmt.Sprintf(`echo "$@" >>%q
while [ "$1" != --prefix ]; do shift; done
mkdir "$2" "$2/bin" && cd "$2/bin" && touch etcd kube-apiserver && chmod +x *
`, calls), http.NotFoundHandler())
	writeFile(t, filepath.Join(in.dir, "etcd"), "half")
	writeFile(t, filepath.Join(in.dir+".partial", "fetched", "bin", "etcd"), "half")

	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			if got, err := in.find(t.Context()); err != nil || filepath.Dir(got.apiServer) != in.dir {
				t.Errorf("got %v, %v; want servers in %s", got, err, in.dir)
			}
		})
	}
	all.Wait()

	got, err := os.ReadFile(calls)
	check(t, err)
	if strings.Count(string(got), "\n") != 1 || !strings.Contains(string(got), "--override-channels --channel conda-forge") {
		t.Errorf("want one call of micromamba, for conda-forge alone; got:\n%s", got)
	}
	if etcd, err := os.ReadFile(filepath.Join(in.dir, "etcd")); err != nil || string(etcd) == "half" {
		t.Errorf("etcd: got %q, %v; want the new one", etcd, err)
	}
}

func TestFailedInstallNamesCausesAndRemedy(t *testing.T) {
	in := newInstaller(t, "echo no such package; exit 1", http.NotFoundHandler())
	_, err := in.find(t.Context())
	for _, want := range []string{"no such package", "envtest's download", "install micromamba", "KUBEBUILDER_ASSETS"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := os.Stat(in.dir); !os.IsNotExist(err) {
		t.Errorf("the cache folder: got %v, want none", err)
	}
}

func TestDownloadWithoutMicromamba(t *testing.T) {
	installed, err := findServers(t.Context(), io.Discard)
	check(t, err)
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for name, path := range map[string]string{"kube-apiserver": installed.apiServer, "etcd": installed.etcd} {
		script := fmt.Sprintf("#!/bin/sh\nexec %q \"$@\"\n", path)
		check(t, files.WriteHeader(&tar.Header{Name: "envtest/" + name, Mode: 0o755, Size: int64(len(script))}))
		_, err := io.WriteString(files, script)
		check(t, err)
	}
	check(t, files.Close())
	check(t, zipped.Close())

	in := newInstaller(t, "", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/archive" {
			_, _ = w.Write(archive.Bytes())
			return
		}
		_, _ = fmt.Fprintf(w, `releases: {v%[1]s.0: {envtest-v%[1]s.0-%s-%s.tar.gz: {hash: "%x", selfLink: "http://%s/archive"}}}`,
			kubernetesSeries, runtime.GOOS, runtime.GOARCH, sha512.Sum512(archive.Bytes()), r.Host)
	}))
	want := servers{apiServer: filepath.Join(in.dir, "kube-apiserver"), etcd: filepath.Join(in.dir, "etcd")}
	if got, err := in.find(t.Context()); err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
