package object

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// spelling says which different scalars mean the same.
type spelling uint8

const (
	literal spelling = iota
	quantity
	roundedQuantity // in a list of resources, which the server rounds up to thousandths
	base64Bytes
	timestamp
	duration // in a custom kind, whose controller writes 1h back as 1h0m0s
)

// namesDuration goes by a field's name, since no schema marks a duration.
func namesDuration(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc([]string{"duration", "interval", "timeout", "period", "delay", "ttl", "before", "after"},
		func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}

// same reports whether a and b are one value, perhaps spelled in two ways.
func (s *Schema) same(a, b any) bool {
	if Equal(a, b) {
		return true
	}
	if s == nil {
		return false
	}
	switch a := a.(type) {
	case Fields:
		b, ok := b.(Fields)
		if !ok || len(a) != len(b) {
			return false
		}
		for key, value := range a {
			if other, ok := b[key]; !ok || !s.property(key).schema.same(value, other) {
				return false
			}
		}
		return true
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, s.elements.same)
	}
	if a == nil || b == nil {
		return s.builtin && (a == "" || b == "") // a Go string reads null as ""
	}
	return s.spelling.same(a, b)
}

func (s spelling) same(a, b any) bool {
	switch s {
	case quantity, roundedQuantity:
		x, okX := parseQuantity(a)
		y, okY := parseQuantity(b)
		if s == roundedQuantity {
			x.RoundUp(resource.Milli)
			y.RoundUp(resource.Milli)
		}
		return okX && okY && x.Cmp(y) == 0
	case base64Bytes:
		x, errX := base64.StdEncoding.DecodeString(fmt.Sprint(a))
		y, errY := base64.StdEncoding.DecodeString(fmt.Sprint(b))
		return errX == nil && errY == nil && bytes.Equal(x, y)
	case timestamp:
		x, errX := time.Parse(time.RFC3339, fmt.Sprint(a))
		y, errY := time.Parse(time.RFC3339, fmt.Sprint(b))
		return errX == nil && errY == nil && x.Equal(y)
	case duration:
		return respellsDuration(a, b) || respellsDuration(b, a)
	}
	return false
}

// respellsDuration reports whether printed is how Go prints the duration written.
func respellsDuration(written, printed any) bool {
	spelled, _ := written.(string)
	d, err := time.ParseDuration(spelled)
	return err == nil && printed == d.String()
}

// saneQuantity bounds the digits and the exponent: comparing 1e999999999 with
// anything would take minutes.
var saneQuantity = regexp.MustCompile(`^[+-]?[0-9.]{1,64}([eE][+-]?[0-9]{1,2}|[A-Za-z]{0,2})$`)

func parseQuantity(v any) (resource.Quantity, bool) {
	spelled := strings.TrimSpace(fmt.Sprint(canonical(v)))
	if !saneQuantity.MatchString(spelled) {
		return resource.Quantity{}, false
	}
	q, err := resource.ParseQuantity(spelled)
	return q, err == nil
}
