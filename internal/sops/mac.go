package sops

import (
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
)

// errMAC stands for the parser's errors, which quote the text.
var errMAC = errors.New("sops could not read the document; write it as plain YAML, without anchors or tags")

// macOf digests the values of a document that has no sops block yet, as sops
// does after decrypting them. It reads the text with the parser that sops uses.
func macOf(text string, plaintexts map[string]string) (string, error) {
	var root yaml.Node
	if yaml.Unmarshal([]byte(text), &root) != nil {
		return "", errMAC
	}
	digest := sha512.New()
	if err := writeValues(digest, &root, plaintexts); err != nil {
		return "", err
	}
	return fmt.Sprintf("%X", digest.Sum(nil)), nil
}

func writeValues(w io.Writer, node *yaml.Node, plaintexts map[string]string) error {
	switch node.Kind {
	case yaml.AliasNode:
		return errMAC
	case yaml.ScalarNode:
		var value any
		if node.Decode(&value) != nil {
			return errMAC
		}
		text, encrypted := plaintexts[node.Value]
		if !encrypted {
			text = spell(value)
		}
		_, err := io.WriteString(w, text)
		return err
	}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey {
			if err := writeValues(w, child, plaintexts); err != nil {
				return err
			}
		}
	}
	return nil
}

func spell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case bool:
		if v {
			return "True"
		}
		return "False"
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case time.Time:
		return v.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}
