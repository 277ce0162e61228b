package folder

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// minTelltale is the length below which a value turns up in other text by chance.
const minTelltale = 6

var (
	// recordName is that of an annotation in which a tool keeps the object as it applied it, perhaps compressed.
	recordName = regexp.MustCompile(`(?i)last-?applied(-?(config|configuration|state|spec))?$|/applied$|/original$`)
	// recordText is a manifest with values, which may be earlier ones.
	recordText = regexp.MustCompile(`(?m)"(data|stringData)\\?"\s*:|^(data|stringData):`)
)

// exposure returns a label or an annotation of a Secret that would tell one of
// its values, and that Git does not have yet.
func exposure(id object.ID, want, written object.Fields, data ...object.Fields) (object.Path, bool) {
	var telltales []string
	for _, values := range data {
		for _, value := range values {
			telltales = append(telltales, telltalesOf(id, decoded(value))...)
		}
	}
	for _, kind := range []string{"annotations", "labels"} {
		pairs := asMap(asMap(want["metadata"])[kind])
		for _, key := range sortedKeys(pairs) {
			field := object.Path{{Key: "metadata"}, {Key: kind}, {Key: key}}
			text, _ := pairs[key].(string)
			if old, _ := field.Get(written); old == text {
				continue
			}
			if slices.ContainsFunc(telltales, func(t string) bool { return strings.Contains(key, t) }) {
				return field[:2], true // the key may not be repeated
			}
			if recordName.MatchString(key) || recordText.MatchString(text) ||
				slices.ContainsFunc(telltales, func(t string) bool { return strings.Contains(text, t) }) {
				return field, true
			}
		}
	}
	return nil, false
}

// telltalesOf returns a value as it is, in base64, and the starts of its usual digests.
func telltalesOf(id object.ID, value string) (telltales []string) {
	text := strings.TrimSpace(value)
	if text == "" {
		return nil
	}
	// The identity is in Git in any case.
	if len(text) >= minTelltale && !strings.Contains(id.Namespace+"/"+id.Name, text) {
		telltales = append(telltales, text)
	}
	if encoded := base64.StdEncoding.EncodeToString([]byte(value)); len(encoded) >= minTelltale {
		telltales = append(telltales, strings.TrimRight(encoded, "="))
	}
	for _, b := range [][]byte{[]byte(value), base64.StdEncoding.AppendEncode(nil, []byte(value))} {
		for _, digest := range []any{md5.Sum(b), sha1.Sum(b), sha256.Sum256(b), sha512.Sum512(b)} {
			telltales = append(telltales, fmt.Sprintf("%.4x", digest))
		}
	}
	return telltales
}
