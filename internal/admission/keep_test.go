package admission

import (
	"context"
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// lagging is a stream that delivers an edit only when somebody waits for its version.
type lagging struct{ seen, next *object.Object }

func (l *lagging) Object(object.ID) *object.Object { return l.seen }

func (l *lagging) Await(_ context.Context, version string) {
	if version == l.next.ResourceVersion {
		l.seen = l.next
	}
}

func TestAWriteIsAmendedOnceTheEditBeforeItIsDelivered(t *testing.T) {
	state := func(version int, value string) []byte {
		return fmt.Appendf(nil, `{"metadata": {"name": "a", "resourceVersion": "%d", "labels":
			{"kustomize.toolkit.fluxcd.io/name": "shop", "kustomize.toolkit.fluxcd.io/namespace": "shop"}}, "data": {"value": %q}}`, version, value)
	}
	const kept = `[{"op":"replace","path":"/data/value","value":"edited"}]`
	for name, c := range map[string]struct {
		old  []byte
		want string
	}{
		"the edited state":           {state(2, "edited"), kept},
		"a state that was never had": {state(2, "guessed"), ""},
		"one that cannot be read":    {[]byte("[1"), ""},
	} {
		typ, targets := &object.Type{Tools: tools.All()}, NewTargets()
		targets.Set(&Target{
			Applier:     object.Applier{Tool: fluxtool.Tool, Namespace: "shop", Name: "shop"},
			Collections: map[Scope]Collection{{}: {Type: typ, Stream: &lagging{decode(typ, state(1, "first")), decode(typ, state(2, "edited"))}}},
			Keep:        func(_ context.Context, in model.Keep) *object.Object { return in.Live },
		})
		patch := targets.keep(t.Context(), &admissionv1.AdmissionRequest{
			Operation: admissionv1.Update, UserInfo: authenticationv1.UserInfo{Username: "system:serviceaccount:flux-system:kustomize-controller"},
			OldObject: runtime.RawExtension{Raw: c.old}, Object: runtime.RawExtension{Raw: state(2, "first")},
		})
		if string(patch) != c.want {
			t.Errorf("over %s, the patch is %s, want %s", name, patch, c.want)
		}
	}
}

func TestAReleasesWriteIsAmendedIfTheFolderHasTheObject(t *testing.T) {
	state := func(value string) []byte {
		return fmt.Appendf(nil, `{"metadata": {"name": "a", "resourceVersion": "2", "labels":
			{"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": "shop"}}, "data": {"value": %q}}`, value)
	}
	for _, c := range []struct {
		account, manager string
		documented, want bool
	}{
		{"flux-system:helm-controller", "", true, true},
		{"shop:tenant", "helm-controller", true, true},
		{"flux-system:helm-controller", "", false, false},
		{"flux-system:tenant", "helm-controller", true, false},
		{"shop:tenant", "kubectl", true, false},
	} {
		typ, targets := &object.Type{Tools: tools.All()}, NewTargets()
		live := decode(typ, state("edited"))
		targets.Set(&Target{
			Applier:     object.Applier{Tool: fluxtool.Tool, Namespace: "flux-system", Name: "shop"},
			Collections: map[Scope]Collection{{}: {Type: typ, Stream: &lagging{live, live}}},
			Documented:  map[object.ID]bool{live.ID: c.documented},
			Keep:        func(_ context.Context, in model.Keep) *object.Object { return in.Live },
		})
		patch := targets.keep(t.Context(), &admissionv1.AdmissionRequest{
			Operation: admissionv1.Update, UserInfo: authenticationv1.UserInfo{Username: "system:serviceaccount:" + c.account},
			OldObject: runtime.RawExtension{Raw: state("edited")}, Object: runtime.RawExtension{Raw: state("first")},
			Options: runtime.RawExtension{Raw: fmt.Appendf(nil, `{"fieldManager": %q}`, c.manager)},
		})
		if (patch != nil) != c.want {
			t.Errorf("for %+v, the patch is %s", c, patch)
		}
	}
}
