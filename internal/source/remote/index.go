package remote

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"go.yaml.in/yaml/v3"
)

const (
	maxReleaseBytes         = 1 << 20
	errNoIndex      failure = "the answer is not the index of a chart repository; check the address"
)

// release is what matters of an index's entry for one version.
type release struct {
	Version, Digest string
	URLs            []string
}

// readIndex visits the releases of one chart until visit returns false. Decoded whole, a large
// index takes hundreds of megabytes, so this holds one release at a time. Like Helm, it skips invalid ones.
func readIndex(body io.Reader, chart string, visit func(release) bool) error {
	in := bufio.NewReader(body)
	start, err := in.Peek(64)
	if err != nil && err != io.EOF {
		return err
	}
	if bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) {
		return readJSONIndex(json.NewDecoder(in), chart, visit)
	}
	return readYAMLIndex(in, chart, visit)
}

// readYAMLIndex goes by indentation, as all programs write an index in block style.
func readYAMLIndex(in io.Reader, chart string, visit func(release) bool) error {
	var (
		inEntries, inChart  bool
		keyDepth, itemDepth int
		text                []byte
	)
	flush := func() bool {
		var list []release
		valid := len(text) <= maxReleaseBytes && yaml.Unmarshal(text, &list) == nil && len(list) == 1
		text = text[:0]
		return !valid || visit(list[0])
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxReleaseBytes)
	for lines.Scan() {
		line := lines.Bytes()
		rest := bytes.TrimLeft(line, " ")
		depth, isItem := len(line)-len(rest), bytes.HasPrefix(rest, []byte("- ")) || string(rest) == "-"
		switch {
		case len(rest) == 0 || rest[0] == '#':
		case !inEntries:
			inEntries = depth == 0 && isKey(rest, "entries")
		case depth == 0 || inChart && depth <= keyDepth && !isItem:
			flush()
			return nil
		case !inChart:
			if keyDepth == 0 {
				keyDepth = depth
			}
			inChart = depth == keyDepth && isKey(rest, chart)
		default:
			if itemDepth == 0 {
				itemDepth = depth
			}
			if depth == itemDepth && !flush() {
				return nil
			}
			if len(text) <= maxReleaseBytes {
				text = append(append(text, line...), '\n')
			}
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	if !inEntries {
		return errNoIndex
	}
	flush()
	return nil
}

func isKey(line []byte, name string) bool {
	key, _, found := bytes.Cut(line, []byte(":"))
	return found && string(bytes.Trim(key, "\"' \ufeff")) == name
}

func readJSONIndex(in *json.Decoder, chart string, visit func(release) bool) error {
	for _, key := range []string{"entries", chart} {
		if found, err := seekKey(in, key); !found {
			return err
		}
	}
	if _, err := in.Token(); err != nil {
		return err
	}
	for in.More() {
		var text json.RawMessage
		if err := in.Decode(&text); err != nil {
			return err
		}
		if r := (release{}); json.Unmarshal(text, &r) == nil && !visit(r) {
			return nil
		}
	}
	_, err := in.Token() // a list that was cut short may lack the best version
	return err
}

// seekKey enters an object, and stops before the value of a key.
func seekKey(in *json.Decoder, key string) (bool, error) {
	if open, err := in.Token(); err != nil || open != json.Delim('{') {
		return false, err
	}
	for in.More() {
		if name, err := in.Token(); err != nil || name == key {
			return err == nil, err
		}
		if err := in.Decode(new(json.RawMessage)); err != nil {
			return false, err
		}
	}
	_, err := in.Token()
	return false, err
}
