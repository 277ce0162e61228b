package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// archiveOf returns an image whose binaries hold the names of their platforms.
func archiveOf(t *testing.T, platforms ...string) []byte {
	t.Helper()
	var binaries []string
	for _, platform := range platforms {
		binary := filepath.Join(t.TempDir(), "binary")
		if err := os.WriteFile(binary, []byte(platform), 0o600); err != nil {
			t.Fatal(err)
		}
		binaries = append(binaries, platform+"="+binary)
	}
	var archive bytes.Buffer
	if err := write(&archive, "backflow:1.2.3", "../../LICENSE", binaries); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func filesOf(archive io.Reader) fstest.MapFS {
	files, entries := fstest.MapFS{}, tar.NewReader(archive)
	for {
		header, err := entries.Next()
		if err == io.EOF {
			return files
		}
		if must(header, err).Typeflag == tar.TypeReg {
			files[header.Name] = &fstest.MapFile{Data: must(io.ReadAll(entries))}
		}
	}
}

func TestOneNameHasEveryPlatformAndAlwaysTheSameBytes(t *testing.T) {
	platforms := []string{"linux/amd64", "linux/arm64"}
	archive, dir := archiveOf(t, platforms...), t.TempDir()
	if !bytes.Equal(archive, archiveOf(t, platforms...)) {
		t.Error("two archives of the same files differ")
	}
	if err := os.CopyFS(dir, filesOf(bytes.NewReader(archive))); err != nil {
		t.Fatal(err)
	}
	top := must(layout.ImageIndexFromPath(dir))
	if err := validate.Index(top); err != nil {
		t.Error(err)
	}
	named := must(top.IndexManifest()).Manifests
	if len(named) != 1 || !strings.HasSuffix(named[0].Annotations["io.containerd.image.name"], "/library/backflow:1.2.3") {
		t.Fatalf("index.json lists %+v", named)
	}
	index := must(top.ImageIndex(named[0].Digest))
	var found []string
	for _, entry := range must(index.IndexManifest()).Manifests {
		binary := string(filesOf(mutate.Extract(must(index.Image(entry.Digest))))["backflow"].Data)
		if found = append(found, binary); binary != entry.Platform.String() {
			t.Errorf("%s has the binary of %s", entry.Platform, binary)
		}
	}
	if !slices.Equal(found, platforms) {
		t.Errorf("the platforms are %q", found)
	}
}

// Without root, skopeo fails on a folder that it has to make up.
func TestTheArchiveListsItsFolders(t *testing.T) {
	entries := tar.NewReader(bytes.NewReader(archiveOf(t, "linux/amd64")))
	for _, want := range []string{"blobs/", "blobs/sha256/"} {
		if entry := must(entries.Next()); entry.Name != want || entry.Typeflag != tar.TypeDir {
			t.Errorf("%s is where the folder %s should be", entry.Name, want)
		}
	}
}

// dockerImage reads the archive of one platform as Docker does.
func dockerImage(t *testing.T) v1.Image {
	archive := archiveOf(t, "linux/amd64")
	return must(tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }, nil))
}

func TestTheImageHasCertificatesWhereGoLooks(t *testing.T) {
	roots := filesOf(mutate.Extract(dockerImage(t)))["etc/ssl/certs/ca-certificates.crt"]
	if roots == nil || !x509.NewCertPool().AppendCertsFromPEM(roots.Data) {
		t.Error("it has none")
	}
}

func TestTheDockerfileDescribesTheSameImage(t *testing.T) {
	image := dockerImage(t)
	config := must(image.ConfigFile()).Config
	want := []string{"USER " + config.User, fmt.Sprintf("ENTRYPOINT %s", must(json.Marshal(config.Entrypoint))), fmt.Sprintf("CMD %s", must(json.Marshal(config.Cmd)))}
	for name := range filesOf(mutate.Extract(image)) {
		want = append(want, "COPY /"+name)
	}

	var got []string
	_, stage, _ := strings.Cut(string(must(os.ReadFile("../../Dockerfile"))), "FROM scratch\n")
	for line := range strings.SplitSeq(strings.TrimSpace(stage), "\n") {
		if words := strings.Fields(line); strings.HasPrefix(line, "COPY ") {
			source, destination := words[len(words)-2], words[len(words)-1]
			if strings.HasSuffix(destination, "/") {
				destination += path.Base(source)
			}
			line = "COPY " + destination
		}
		got = append(got, line)
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-image +Dockerfile):\n%s", diff)
	}
}
