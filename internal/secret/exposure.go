package secret

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"backflow.dev/backflow/internal/object"
)

// minTelltale is the length below which a value turns up in other text by chance.
const minTelltale = 6

var (
	// recordName is that of an annotation in which a tool keeps the object as it applied it, perhaps compressed.
	recordName = regexp.MustCompile(`(?i)last-?applied(-?(config|configuration|state|spec))?$|/applied$|/original$`)
	// recordText is a manifest with values, which may be earlier ones, or else a hash, which may be of them.
	recordText = regexp.MustCompile(`(?m)"(data|stringData)\\?"\s*:|^(data|stringData):|[0-9a-fA-F]{32}`)

	// plainWord is a value such as postgres or shop-db, which a label may have for reasons of its own.
	plainWord = regexp.MustCompile(`^[a-z]{1,16}([-._][a-z]{1,16}){0,2}$`)
	// describingName is that of a label or an annotation which says what an object belongs to.
	describingName = regexp.MustCompile(`^(.*-)?(app|application|name|namespace|instance|component|part-of|managed-by|created-by|` +
		`chart|release|heritage|service|tier|role|type|env|environment|stage|team|owner|project|cluster)$`)
	// settingKey is that of a value which goes with a credential, and is none.
	settingKey = regexp.MustCompile(`(?i)(^|[-._]|pg)(user(name)?|host(name)?|database|db|(db)?name|namespace|type|driver|provider|project|region|env(ironment)?)$`)
)

// maxChanceLength is that of the longest credential, such as elasticsearch, that may be a name too. Others are passphrases.
const maxChanceLength = 13

// secretValue is one value of a Secret, with all that would tell it.
type secretValue struct {
	// text is empty if it may turn up by chance. Encoded is its base64, unless that may.
	text, encoded string
	// word is set if it reads as a name does, and setting if its key also says that it is no credential.
	word, setting bool
}

// exposure returns a label or an annotation of a Secret that would tell one of
// its values, and that Git does not have yet.
func exposure(id object.ID, want, written object.Fields, data ...object.Fields) (object.Path, bool) {
	var values []secretValue
	for _, pairs := range data {
		for key, value := range pairs {
			values = append(values, secretValueOf(id, key, decoded(value)))
		}
	}
	for _, kind := range []string{"annotations", "labels"} {
		pairs := object.AsMap(object.AsMap(want["metadata"])[kind])
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			field := object.Path{{Key: "metadata"}, {Key: kind}, {Key: key}}
			text, _ := pairs[key].(string)
			if old, _ := field.Get(written); old == text {
				continue
			}
			// What precedes the name is the domain of some tool.
			name := key[strings.LastIndex(key, "/")+1:]
			describes := describingName.MatchString(name) && len(validation.IsValidLabelValue(text)) == 0
			byChance := func(v secretValue) bool { return v.word && describes || v.setting && kind == "labels" }
			if slices.ContainsFunc(values, func(v secretValue) bool { return v.isIn(key, v.word) || v.isIn(name, byChance(v)) }) {
				return field[:2], true // the key may not be repeated
			}
			if recordName.MatchString(key) || recordText.MatchString(text) ||
				slices.ContainsFunc(values, func(v secretValue) bool { return v.isIn(text, byChance(v)) }) {
				return field, true
			}
		}
	}
	return nil, false
}

// isIn reports whether a text tells the value. Where that may stand by chance, only its base64 does.
func (v secretValue) isIn(text string, byChance bool) bool {
	return !byChance && v.text != "" && strings.Contains(text, v.text) || v.encoded != "" && strings.Contains(text, v.encoded)
}

func secretValueOf(id object.ID, key, value string) (v secretValue) {
	text := strings.TrimSpace(value)
	if text == "" {
		return v
	}
	// The identity is in Git in any case.
	if len(text) >= minTelltale && !strings.Contains(id.Namespace+"/"+id.Name, text) {
		v.text = text
	}
	v.setting = plainWord.MatchString(text) && settingKey.MatchString(key)
	v.word = v.setting || plainWord.MatchString(text) && len(text) <= maxChanceLength
	if encoded := base64.StdEncoding.EncodeToString([]byte(value)); len(encoded) >= minTelltale {
		v.encoded = strings.TrimRight(encoded, "=")
	}
	return v
}
