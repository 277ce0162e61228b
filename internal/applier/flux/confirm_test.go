package flux

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/applier"
)

// settled has applied commit a, and has handled the stamp "old" on both objects.
func settled() view {
	object := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1", Generation: 1, Annotations: map[string]string{meta.ReconcileRequestAnnotation: "old"}}
	}
	v := view{kustomization: &kustomizev1.Kustomization{ObjectMeta: object()}, source: &sourcev1.GitRepository{ObjectMeta: object()}}
	v.kustomization.Spec.SourceRef = kustomizev1.CrossNamespaceSourceReference{Kind: "GitRepository", Name: "web"}
	play(v, "artifact a, source True, source-echo old, succeed a, applied a, echo old")
	return v
}

// play makes the changes of a list such as "start, attempt b". Each is no more than one of Flux's patches.
func play(v view, changes string) {
	k, s := v.kustomization, v.source
	condition := func(status metav1.ConditionStatus, reason, message string) []metav1.Condition {
		return []metav1.Condition{{Type: "Ready", Status: status, Reason: reason, Message: message, ObservedGeneration: k.Generation}}
	}
	for change := range strings.SplitSeq(changes, ", ") {
		verb, arg, _ := strings.Cut(change, " ")
		revision := "main@sha1:" + arg
		switch verb {
		case "":
		case "stamp":
			k.Annotations[meta.ReconcileRequestAnnotation] = arg
		case "start":
			k.Status.Conditions = condition("Unknown", meta.ProgressingReason, "Reconciliation in progress")
		case "attempt":
			k.Status.LastAttemptedRevision = revision
		case "succeed":
			k.Status.Conditions = condition("True", meta.ReconciliationSucceededReason, "Applied revision: "+revision)
		case "fail":
			reason, message, _ := strings.Cut(arg, " ")
			k.Status.Conditions = condition("False", reason, message)
		case "applied":
			k.Status.LastAppliedRevision, k.Status.ObservedGeneration = revision, k.Generation
			fallthrough
		case "history":
			k.Status.History = slices.Insert(k.Status.History, 0, meta.Snapshot{LastReconciledStatus: arg, TotalReconciliations: int64(len(k.Status.History) + 1)})
		case "echo":
			k.Status.LastHandledReconcileAt = arg
		case "suspend":
			k.Spec.Suspend = arg == "true"
			k.Generation++
		case "recreate":
			k.UID, k.Status = "2", kustomizev1.KustomizationStatus{}
		case "move":
			k.Namespace = arg
		case "artifact":
			s.Status.Artifact, s.Status.ObservedGeneration = &meta.Artifact{Revision: revision}, s.Generation
		case "no-artifact":
			s.Status.Artifact = nil
		case "source":
			s.Status.Conditions = condition(metav1.ConditionStatus(arg), "GitOperationFailed", "no route")
		case "source-stamp":
			s.Annotations[meta.ReconcileRequestAnnotation] = arg
		case "source-echo":
			s.Status.LastHandledReconcileAt = arg
		case "source-suspend":
			s.Spec.Suspend = arg == "true"
			s.Generation++
		default:
			panic("unknown change: " + change)
		}
	}
}

// runScript takes lines of "changes => verdict". Our stamps are ours1, ours2 and so on, and our commit is b.
func runScript(t *testing.T, script string, pick func(view) subject, judge func(*confirmation, view) (step, error)) {
	v, c := settled(), confirmation{request: applier.Request{Commit: "b", Namespaces: []string{"shop"}}}
	for line := range strings.Lines(strings.TrimSpace(script)) {
		changes, want, _ := strings.Cut(line, "=>")
		play(v, strings.TrimSpace(changes))
		v.obstacle = v.suspension()
		next, err := c.next(v, judge)
		got := string(next)
		switch {
		case errors.Is(err, applier.ErrFailed):
			got = "failed"
		case errors.Is(err, applier.ErrBusy):
			got = "busy"
		case err != nil:
			got = "unanswered"
		case next == stepStamp:
			token := fmt.Sprint("ours", c.stamps+1)
			c.stamped(pick(v), token)
			pick(v).GetAnnotations()[meta.ReconcileRequestAnnotation] = token
		}
		if got != strings.TrimSpace(want) {
			t.Fatalf("%s: got %s (%v)", strings.TrimSpace(line), got, err)
		}
	}
}

func TestRefreshConfirmation(t *testing.T) {
	for name, script := range map[string]string{
		"the commit is there already": `artifact b => done`,
		"the artifact is enough": `=> stamp
			=> wait
			artifact b => done`,
		"a descendant": `=> stamp
			artifact c => wait
			source-echo ours1 => done`,
		"another client's stamp replaces ours": `=> stamp
			source-stamp theirs => wait
			artifact c, source-echo theirs => done`,
		"a fetch from before our stamp ends": `source-stamp theirs => stamp
			source-echo theirs => wait
			source-echo ours1 => done`,
		"a fetch for a stamp that we never saw ends": `source-stamp second => stamp
			source-echo first => wait`,
		"our stamp is removed": `=> stamp
			source-stamp => stamp
			source-echo ours2 => done`,
		"the old stamp is put back": `=> stamp
			source-stamp old => stamp`,
		"the fetch fails": `=> stamp
			source False => wait
			source-echo ours1 => failed`,
		"an earlier failure is not ours": `source False => stamp
			=> wait
			source True, artifact c, source-echo ours1 => done`,
		"the first pass only adds the finalizer": `no-artifact, source Unknown => stamp
			source-echo ours1 => wait
			source True => wait
			artifact c => done`,
		"echoed under suspension": `=> stamp
			source-suspend true, source-echo ours1 => unanswered`,
		"suspended before":  `source-suspend true => busy`,
		"without a consent": `move flux-system, artifact b => busy`,
	} {
		t.Run(name, func(t *testing.T) { runScript(t, script, view.fetcher, (*confirmation).fetched) })
	}
}

func TestApplyConfirmation(t *testing.T) {
	for name, script := range map[string]string{
		"the applied revision is not enough": `=> stamp
			=> wait
			start => wait
			succeed a => wait
			applied a, echo ours1 => done`,
		"a run from before the call": `start => stamp
			succeed a, applied a => wait
			start, succeed a, applied a, echo ours1 => done`,
		"another client's stamp replaces ours": `=> stamp
			stamp theirs => wait
			stamp others => wait
			start, succeed a, applied a, echo theirs => done`,
		"a stale artifact": `artifact b => stamp
			start, succeed a, applied a, echo ours1 => stamp
			start, succeed b, applied b => wait
			echo ours2 => done`,
		"conditions ahead of the status": `artifact b => stamp
			echo ours1, start => wait
			succeed b => wait
			applied b => done`,
		"echoed on failure": `attempt a => stamp
			start, fail BuildFailed => wait
			echo ours1 => failed`,
		"the failure of a stale artifact": `artifact b => stamp
			start, attempt a, fail BuildFailed, echo ours1 => stamp
			start, attempt b, succeed b, applied b, echo ours2 => done`,
		"a failure that names no revision": `artifact b => stamp
			start, fail ArtifactFailed kustomization path not found, echo ours1 => stamp
			echo ours2 => failed`,
		"echoed while a dependency runs": `=> stamp
			fail DependencyNotReady dependency 'shop/db' is not ready, echo ours1 => wait
			start, succeed a, applied a => done`,
		"echoed under suspension": `=> stamp
			suspend true, echo ours1 => unanswered`,
		"echoed under a suspension that we missed": `=> stamp
			suspend true, echo ours1, suspend false => stamp`,
		"recreated with our stamp": `=> stamp
			recreate, echo ours1 => stamp
			echo ours2 => wait`,
		"no artifact to apply": `no-artifact => stamp
			fail ArtifactFailed Source artifact not found, echo ours1 => wait
			source False => failed`,
		"it never catches up": `artifact b => stamp
			echo ours1 => stamp
			echo ours2 => stamp
			echo ours3 => stamp
			echo ours4 => stamp
			echo ours5 => unanswered`,
		"without a consent": `move flux-system => busy`,
		"the consent is gone before a second stamp": `artifact b => stamp
			move flux-system, echo ours1 => unanswered`,
	} {
		t.Run(name, func(t *testing.T) { runScript(t, script, view.runner, (*confirmation).applied) })
	}
}

func TestARunKeepsItsNameUntilItsOutcomeIsAllThere(t *testing.T) {
	v := settled()
	var names []string
	for _, run := range []struct{ during, end []string }{
		{[]string{"start", "attempt b", "succeed b"}, []string{"applied b"}},
		{[]string{"start"}, []string{"succeed b", "applied b"}},
		{[]string{"suspend false, start", "succeed b"}, []string{"applied b"}},
		{[]string{"start", "attempt c", "fail PruneFailed"}, []string{"history PruneFailed"}},
		{[]string{"start"}, []string{"fail BuildFailed"}},
	} {
		var name string
		for _, change := range run.during {
			play(v, change)
			got := runName(&v.kustomization.Status)
			if name = cmp.Or(name, got); got == "" || got != name || slices.Contains(names, got) {
				t.Fatalf("after %q the run is %q; it began as %q, after %q", change, got, name, names)
			}
		}
		for _, change := range run.end {
			play(v, change)
			if got := runName(&v.kustomization.Status); got != "" {
				t.Fatalf("after %q the run is %q", change, got)
			}
		}
		names = append(names, name)
	}
}
