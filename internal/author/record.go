package author

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/object"
)

// Key stands for one write. It is a hash of what the write's review and its
// watch event have in common, so it holds nothing of the object.
type Key [16]byte

func keyOf(verb, uid, base string, result []byte) Key {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %x", verb, uid, base, result))
	return Key(sum[:len(Key{})])
}

func creation(uid string) Key { return keyOf("create", uid, "", nil) }

func deletion(last *object.Object) Key { return keyOf("delete", last.UID, last.ResourceVersion, nil) }

func update(before, after *object.Object) Key {
	digest := after.Digest()
	return keyOf("update", before.UID, before.ResourceVersion, digest[:])
}

func scaling(uid, base string, replicas int64) Key {
	return keyOf("scale", uid, base, fmt.Append(nil, replicas))
}

// Record says that a user attempted a write. It may yet fail, or lose a race.
// Replicas exchange it as JSON, also across an upgrade, so its fields keep their names.
type Record struct {
	Key Key
	object.Origin
}

// Record reads a review. It reports false for a write that changes nothing, or
// is malformed. Such a write has no record, and nor has a dry run.
func (m Mapping) Record(review *admissionv1.AdmissionRequest) (_ *Record, changes bool) {
	key, changes := reviewed(review)
	if !changes || review.DryRun != nil && *review.DryRun || review.UserInfo.Username == "" {
		return nil, changes
	}
	return &Record{Key: key, Origin: object.Origin{Author: m.Author(review.UserInfo), Manager: Manager(review)}}, true
}

// Manager returns the field manager that a write names, if any.
func Manager(review *admissionv1.AdmissionRequest) string {
	var options metav1.UpdateOptions
	_ = json.Unmarshal(review.Options.Raw, &options) // there may be none
	return options.FieldManager
}

func reviewed(review *admissionv1.AdmissionRequest) (Key, bool) {
	if review.SubResource != "" {
		return reviewedScale(review)
	}
	before, after := decode(review.OldObject.Raw), decode(review.Object.Raw)
	switch op := review.Operation; {
	case op == admissionv1.Create && after != nil:
		return creation(after.UID), true
	case op == admissionv1.Delete && before != nil && !before.Deleting:
		return deletion(before), true
	case op == admissionv1.Update && before != nil && after != nil && !before.SameContent(after):
		return update(before, after), true
	}
	return Key{}, false
}

// reviewedScale relies on a Scale having the UID and version of its parent.
func reviewedScale(review *admissionv1.AdmissionRequest) (Key, bool) {
	var before, after autoscalingv1.Scale
	if review.SubResource != "scale" || json.Unmarshal(review.OldObject.Raw, &before) != nil || json.Unmarshal(review.Object.Raw, &after) != nil {
		return Key{}, false
	}
	return scaling(string(before.UID), before.ResourceVersion, int64(after.Spec.Replicas)), before.Spec != after.Spec
}

// decode returns nil unless raw is an object with a UID.
func decode(raw []byte) *object.Object {
	if len(raw) == 0 {
		return nil
	}
	o, err := object.Decode(&object.Type{}, raw)
	if err != nil || o.UID == "" {
		return nil
	}
	return o
}
