package admission

import (
	"context"
	"encoding/json"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/utils/ptr"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/author"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// keep returns the JSON patch that keeps people's edits in a write, or nil if the write is to go through as it is.
func (ts *Targets) keep(ctx context.Context, r *admissionv1.AdmissionRequest) []byte {
	if r.Operation != admissionv1.Update || r.SubResource != "" {
		return nil
	}
	write := object.Edit{Author: object.Author{User: r.UserInfo.Username}, Manager: author.Manager(r)}
	for t, c := range ts.watching(resourceOf(r), r.Namespace) {
		if t.Keep == nil || c.Stream == nil {
			continue
		}
		in := model.Keep{
			Target: model.TargetID(t.Name.String()), Live: decode(c.Type, r.OldObject.Raw), Write: decode(c.Type, r.Object.Raw),
			DryRun: ptr.Deref(r.DryRun, false),
		}
		writer, applies := t.Applier, false
		if release := t.Applier.Release(in.Write); !release.IsZero() && t.Documented[in.Write.ID] {
			writer = release
		}
		applies, in.Impersonated = actor.Applies(writer, t.Editors, write)
		// A write that changes nothing can only matter to an edit in review, which it is to put back.
		if !applies || in.Live == nil || in.Write == nil || !writer.Stamps(in.Write) || !t.Proposing.Enabled() && in.Live.SameContent(in.Write) {
			continue
		}
		// The edit may have been stored only a moment ago.
		streamCtx, cancel := context.WithTimeout(ctx, keepTime/2)
		c.Stream.Await(streamCtx, in.Live.ResourceVersion)
		cancel()
		// A write over an older state is reviewed again. And a false review learns nothing of an object that it does not know.
		if seen := c.Stream.Object(in.Live.ID); seen == nil || !seen.SameContent(in.Live) {
			continue
		}
		if amended := t.Keep(ctx, in); amended != nil {
			return patchBetween(in.Write, amended)
		}
	}
	return nil
}

func patchBetween(from, to *object.Object) []byte {
	operations, _ := jsonpatch.CreatePatch(from.JSON(), to.JSON()) // both are valid JSON
	patch, _ := json.Marshal(operations)
	return patch
}
