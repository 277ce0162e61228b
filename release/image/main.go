// Command image writes the operator's image to standard output, as an archive
// of an OCI layout. The same files always give the same bytes. task dist runs it:
//
//	image NAME:TAG LICENSE linux/amd64=BINARY [linux/arm64=BINARY ...]
package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func main() {
	if len(os.Args) < 4 {
		fmt.Fprintln(os.Stderr, "usage: image NAME:TAG LICENSE linux/amd64=BINARY ...")
		os.Exit(2)
	}
	if err := write(os.Stdout, os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func write(out io.Writer, name, license string, binaries []string) error {
	// A node finds an imported image only under its full name, with the registry.
	ref, err := reference.ParseDockerRef(name)
	if err != nil {
		return fmt.Errorf("%s: %w; use a form such as example.org/backflow:1.0.0", name, err)
	}
	var index v1.ImageIndex = empty.Index
	var image v1.Image
	for _, arg := range binaries {
		platform, binary, _ := strings.Cut(arg, "=")
		on := v1.Platform{}
		on.OS, on.Architecture, _ = strings.Cut(platform, "/")
		if image, err = build(on, binary, license); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &on}})
	}

	dir, err := os.MkdirTemp("", "backflow-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	names := map[string]string{ocispec.AnnotationRefName: ref.String(), "io.containerd.image.name": ref.String()}
	store, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: v1.Descriptor{Annotations: names}}))
	if err != nil {
		return err
	}
	if len(binaries) == 1 {
		if err := listForDocker(store, name, image); err != nil {
			return err
		}
	}
	files, err := readAll(os.DirFS(dir))
	if err != nil {
		return err
	}
	return pack(out, files)
}

// build makes the image that the Dockerfile describes too.
func build(on v1.Platform, binary, license string) (v1.Image, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	terms, err := os.ReadFile(license)
	if err != nil {
		return nil, err
	}
	// These are Mozilla's, from a Go module, so they do not depend on the machine that builds.
	var roots []byte
	for root := range bundle.Roots() {
		roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
	}
	var files bytes.Buffer
	if err := pack(&files, []file{
		{"LICENSE", 0o644, terms},
		{"backflow", 0o755, program},
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, roots},
	}); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: on.OS, Architecture: on.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/backflow"}, Cmd: []string{"operator"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// listForDocker adds the file that crane reads in an archive, as does Docker
// without containerd's image store. In it, a name can have only one platform.
func listForDocker(store layout.Path, name string, image v1.Image) error {
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	blob := func(d v1.Descriptor) string {
		return path.Join(ocispec.ImageBlobsDir, d.Digest.Algorithm, d.Digest.Hex)
	}
	list, err := json.Marshal(tarball.Manifest{{RepoTags: []string{name}, Config: blob(manifest.Config), Layers: []string{blob(manifest.Layers[0])}}})
	if err != nil {
		return err
	}
	return store.WriteFile("manifest.json", list, 0o644)
}

// file is a folder if its name ends in a slash.
type file struct {
	name    string
	mode    int64
	content []byte
}

func readAll(dir fs.FS) (files []file, err error) {
	err = fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			files = append(files, file{name + "/", 0o755, nil})
			return nil
		}
		content, err := fs.ReadFile(dir, name)
		files = append(files, file{name, 0o644, content})
		return err
	})
	return files, err
}

// pack writes a tar archive in which root owns everything, and every time is zero.
func pack(out io.Writer, files []file) error {
	archive := tar.NewWriter(out)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content))}); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
