package charts

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"maps"
	"path"
	"slices"

	"sigs.k8s.io/yaml"
)

// Pack returns the archive of a chart, given its files by their paths within it, such as Chart.yaml.
// The same files give the same bytes.
func Pack(files map[string]string) []byte {
	var named struct{ Name string }
	_ = yaml.Unmarshal([]byte(files["Chart.yaml"]), &named) // a test may want a broken chart
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	// Writes to memory do not fail.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: cmp.Or(named.Name, "chart") + "/" + name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = io.WriteString(archive, files[name])
	}
	_ = archive.Close()
	_ = zipped.Close()
	return packed.Bytes()
}

// describe returns an archive's Chart.yaml as JSON.
func describe(packed []byte) ([]byte, error) {
	zipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if err != nil {
			return nil, err
		}
		if found, _ := path.Match("*/Chart.yaml", header.Name); found {
			text, err := io.ReadAll(archive)
			if err != nil {
				return nil, err
			}
			return yaml.YAMLToJSON(text)
		}
	}
}
