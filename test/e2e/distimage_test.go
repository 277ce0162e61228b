//go:build e2e && linux

package e2e_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	corev1 "k8s.io/api/core/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/content/oci"

	"backflow.dev/backflow/test/cluster"
)

// runImage stands in for the kubelet and the container runtime. The operator is
// the first process of a container that has only the image's files and the pod's
// credentials. It shares this machine's network, so it listens on loopback.
func (d distribution) runImage() *cluster.Operator {
	d.T.Helper()
	pod, token := d.admitPod("backflow")
	container := pod.Spec.Containers[0]
	root, image := d.unpack(container.Image)

	// The pod names no user, so the image's counts, and the kubelet checks it for runAsNonRoot.
	uid, gid, _ := strings.Cut(image.User, ":")
	if n, _ := strconv.Atoi(uid); n == 0 {
		d.T.Fatalf("the image's user is %q, and the pod needs a number that is not root's", image.User)
	}
	own, shared := container.SecurityContext, pod.Spec.SecurityContext
	if container.Command != nil || own.RunAsUser != nil || shared.RunAsUser != nil || own.ReadOnlyRootFilesystem == nil || !*own.ReadOnlyRootFilesystem {
		d.T.Fatalf("this test runs the image's user and entry point on a read-only root, but the pod is %+v", pod.Spec)
	}
	account := filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount")
	d.Must(os.MkdirAll(account, 0o700))
	for name, text := range map[string]string{"token": token, "ca.crt": string(d.Cluster.Config.CAData), "namespace": pod.Namespace} {
		d.Must(os.WriteFile(filepath.Join(account, name), []byte(text), 0o400))
	}

	command := []string{installedTool(d.T, "bwrap"), "--die-with-parent",
		"--unshare-user", "--uid", uid, "--gid", gid, "--cap-drop", "ALL",
		"--unshare-pid", "--as-pid-1", "--unshare-uts", "--hostname", pod.Name,
		"--bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--remount-ro", "/", "--chdir", "/", "--clearenv"}
	var references []string
	for name, value := range d.environment(container) {
		command, references = append(command, "--setenv", name, value), append(references, "$("+name+")", value)
	}
	command = append(command, image.Entrypoint...)
	for _, arg := range container.Args {
		command = append(command, strings.NewReplacer(references...).Replace(arg))
	}
	return d.startPod(cluster.OperatorOptions{Command: command})
}

// environment returns the variables that the kubelet and the runtime would set.
func (d distribution) environment(container corev1.Container) map[string]string {
	d.T.Helper()
	server, err := url.Parse(d.Cluster.Config.Host)
	d.Must(err)
	env := map[string]string{"HOME": "/", "KUBERNETES_SERVICE_HOST": server.Hostname(), "KUBERNETES_SERVICE_PORT": server.Port()}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = variable.Value
		case from.FieldRef != nil && from.FieldRef.FieldPath == "status.podIP":
			env[variable.Name] = "127.0.0.1"
		case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory":
			env[variable.Name] = fmt.Sprint(container.Resources.Limits.Memory().Value() / from.ResourceFieldRef.Divisor.Value())
		default:
			d.T.Fatalf("this test cannot fill in %s from %v", variable.Name, from)
		}
	}
	return env
}

// stopImage signals the operator itself, since bwrap passes on only its exit code.
func (d distribution) stopImage(operator *cluster.Operator) {
	d.T.Helper()
	pid, err := strconv.Atoi(strings.Join(operator.Children(), " "))
	d.Must(err)
	d.Must(syscall.Kill(pid, syscall.SIGTERM))
	d.Eventually(func() error {
		select {
		case <-operator.Done():
			return nil
		default:
			return errors.New("the operator ignores SIGTERM")
		}
	})
	d.Must(operator.Stop())
}

// unpack returns a folder with the files of the named image. It reads the
// archive with another library than wrote it, which checks every digest.
func (d distribution) unpack(name string) (root string, config ocispec.ImageConfig) {
	d.T.Helper()
	store, err := oci.NewFromTar(d.T.Context(), d.file("-image.tar"))
	d.Must(err)
	fetch := func(blob ocispec.Descriptor) []byte {
		data, err := content.FetchAll(d.T.Context(), store, blob)
		d.Must(err)
		return data
	}
	named, err := store.Resolve(d.T.Context(), name)
	if err != nil {
		d.T.Fatalf("the archive lacks the pod's image %s: %v", name, err)
	}
	var index ocispec.Index
	var manifest ocispec.Manifest
	var image ocispec.Image
	d.Must(json.Unmarshal(fetch(named), &index))
	d.Must(json.Unmarshal(fetch(index.Manifests[0]), &manifest))
	d.Must(json.Unmarshal(fetch(manifest.Config), &image))
	root = d.T.TempDir()
	for _, layer := range manifest.Layers {
		d.extract(root, fetch(layer))
	}
	return root, image.Config
}

// extract gives a file's owner the rights that the layer gives to others. On a
// node the files are root's, but in a user namespace they become the operator's own.
func (d distribution) extract(root string, layer []byte) {
	d.T.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(layer))
	d.Must(err)
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		d.Must(err)
		name, mode := filepath.Join(root, entry.Name), fs.FileMode(entry.Mode&0o007)<<6
		if entry.Typeflag == tar.TypeDir {
			d.Must(os.Mkdir(name, mode|0o200))
			continue
		}
		data, err := io.ReadAll(entries)
		d.Must(errors.Join(err, os.WriteFile(name, data, mode)))
	}
}
