package watch_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const expired = `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`

// serverStreams reports whether this API server and etcd can do a streaming list.
func (f *fixture) serverStreams() bool {
	w, err := f.configMaps.Watch(f.t.Context(), metav1.ListOptions{
		SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	if err != nil {
		return false
	}
	defer w.Stop()
	return (<-w.ResultChan()).Type != apiwatch.Error
}

func TestASnapshotIsCompleteByStreamAndByPages(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"as the server can": nil,
		"streaming refused": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnprocessableEntity) },
		"streaming cut short": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"type":"ADDED","object":{"metadata":{"name":"ghost","resourceVersion":"1"}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for i := range 520 {
				f.create(fmt.Sprint("cm-", i))
			}
			var pages atomic.Int32
			f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.URL.Query().Has("limit") {
					pages.Add(1)
				}
				if r.URL.Query().Has("sendInitialEvents") && answer != nil {
					next = answer
				}
				next.ServeHTTP(w, r)
			})
			l := f.listenToAll()
			l.expect("snapshot 1: 520 objects")
			f.delete("cm-0")
			l.expect("delete cm-0")

			want := int32(2)
			if answer == nil && f.serverStreams() {
				want = 0
			}
			if t.Logf("%d pages", pages.Load()); pages.Load() != want {
				t.Errorf("want %d", want)
			}
		})
	}
}

func TestAListThatIsNotWholeIsNoSnapshot(t *testing.T) {
	for name, secondPage := range map[string]string{"empty": "", "not a list": "{}", "cut off": `{"metadata":{},"items":[`, "expired": expired} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create("a", "b")
			f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				switch query := r.URL.Query(); {
				case query.Has("sendInitialEvents"):
					w.WriteHeader(http.StatusBadRequest)
				case query.Has("continue") && secondPage == expired:
					w.WriteHeader(http.StatusGone)
				case query.Has("continue"):
					_, _ = io.WriteString(w, secondPage)
				default:
					r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=500", "limit=1", 1)
					next.ServeHTTP(w, r)
				}
			})
			l := f.listenToAll()
			l.expect("failing")
			f.proxy.Intercept(nil)
			l.expect("snapshot 1: 2 objects")
		})
	}
}

func TestSubscribersShareAStreamAndKeepTheirOwnView(t *testing.T) {
	f := newFixture(t)
	f.create("a")
	all := f.listenToAll()
	all.expect("snapshot 1: 1 objects")
	f.patch("a", `{"data":{"k":"0"}}`)
	all.expect("edit a")

	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isList(r.URL.Path) {
			t.Errorf("a second subscriber caused %s", r.URL)
		}
		next.ServeHTTP(w, r)
	})
	front := f.listen("tier=front", model.Position{}, 1<<20)
	f.patch("a", `{"metadata":{"labels":{"tier":"front"}}}`)
	f.patch("a", `{"metadata":{"labels":{"tier":"back"}}}`)
	f.delete("a")
	all.expect("edit a", "edit a", "delete a")
	front.TakeSnapshot(2)
	front.expect("snapshot 1: 0 objects", "create a", "snapshot 2: 0 objects")
}

func TestAnObjectIsMirroredOnceItsControllerLetsGo(t *testing.T) {
	f := newFixture(t)
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: "a", UID: "a", Controller: new(true)}
	must(f.configMaps.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "a", OwnerReferences: []metav1.OwnerReference{owner}},
	}, metav1.CreateOptions{}))
	l := f.listenToAll()
	l.expect("snapshot 1: 0 objects")
	f.patch("a", `{"data":{"k":"0"}}`)
	f.patch("a", `{"metadata":{"ownerReferences":null}}`)
	f.patch("a", `{"data":{"k":"1"}}`)
	l.expect("create a", "edit a")
}

func TestTakingBackTheOnlyEditOfAnIgnoredManagersObjectIsAnEdit(t *testing.T) {
	f := newFixture(t)
	must(f.configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string]string{"k": "0"}},
		metav1.CreateOptions{FieldManager: "kube-controller-manager"}))
	l := f.listenToAll()
	l.expect("snapshot 1: 0 objects")
	f.patch("a", `{"metadata":{"labels":{"tier":"front"}}}`)
	f.patch("a", `{"metadata":{"labels":null}}`)
	f.create("b")
	l.expect("create a", "edit a")
	l.expect("create b")
}

func TestASlowSubscriberHoldsUpNobodyAndLearnsWhatItLost(t *testing.T) {
	f := newFixture(t)
	slow, quick := f.listen("", model.Position{}, 1), f.listenToAll()
	quick.expect("snapshot 1: 0 objects")
	f.create("a", "b", "c")
	f.delete("a")
	quick.expect("create a", "create b", "create c", "delete a")
	slow.TakeSnapshot(2)
	f.delete("b")
	quick.expect("delete b")
	slow.expect("snapshot 1: 0 objects", "create a", "lost 3 edits, 1 deletions", "snapshot 2: 2 objects", "lost 1 edits, 1 deletions")
}

func TestACutWatchResumesAndAnExpiredOneRelists(t *testing.T) {
	f := newFixture(t)
	f.create("a", "b")
	l := f.listenToAll()
	l.expect("snapshot 1: 2 objects")
	f.patch("a", `{"data":{"k":"0"}}`)
	l.expect("edit a")
	f.proxy.CloseWatches()
	f.patch("a", `{"data":{"k":"1"}}`)
	l.expect("edit a")

	var done atomic.Bool
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isList(r.URL.Path) && done.CompareAndSwap(false, true) {
			f.delete("b")
			_, _ = io.WriteString(w, expired)
			return
		}
		next.ServeHTTP(w, r)
	})
	f.proxy.CloseWatches()
	l.expect("relisting", "snapshot 1: 1 objects after a gap, vanished b")
}

func TestADeletionIsUncheckedUntilItIsKnownNotToBeACascade(t *testing.T) {
	f := newFixture(t)
	f.create("a")
	l := f.listenToAll()
	l.expect("snapshot 1: 1 objects")
	f.patch("a", `{"data":{"k":"0"}}`)
	l.expect("edit a")

	f.proxy.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusInternalServerError)
	})
	f.delete("a")
	l.expectUnchecked("delete a", "failing")
	f.proxy.Intercept(nil)
	l.expect("delete a", "failing", "working")
}

func TestADeletionTakesItsPlaceBeforeItIsChecked(t *testing.T) {
	f := newFixture(t)
	f.create("a", "b")
	f.patch("b", `{"metadata":{"labels":{"tier":"front"}}}`)
	all := f.listen("!tier", model.Position{}, 1<<20)
	all.expect("snapshot 1: 1 objects")
	f.subscribe("front", "tier", model.Position{}, all.queue)
	all.expect("snapshot 1: 1 objects")
	witness, lateWitness := f.listen("tier", model.Position{}, 1<<20), f.listen("!tier", model.Position{}, 1<<20)

	checked := make(chan struct{})
	release := sync.OnceFunc(func() { close(checked) })
	defer release()
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, f.scope.Namespace) {
			<-checked
		}
		next.ServeHTTP(w, r)
	})
	f.delete("a")
	f.patch("b", `{"data":{"k":"0"}}`)
	witness.expect("snapshot 1: 1 objects", "edit b")
	all.expectUnchecked("delete a", "edit b")
	release()
	lateWitness.expect("snapshot 1: 1 objects", "delete a")
	all.expect("delete a", "edit b")
}

func TestTheVerdictOnADeletionStaysBehindItDuringAReplay(t *testing.T) {
	f := newFixture(t)
	f.create("a", "b")
	witness := f.listenToAll()
	witness.expect("snapshot 1: 2 objects")
	f.patch("a", `{"data":{"k":"0"}}`)
	witness.expect("edit a")

	listed := make(chan struct{})
	release := sync.OnceFunc(func() { close(listed) })
	defer release()
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("limit") {
			<-listed
		}
		next.ServeHTTP(w, r)
	})
	l := f.listen("", witness.position, 1<<20)
	f.delete("b")
	witness.expect("delete b")
	release()
	l.expect("edit a", "snapshot 1: 2 objects", "delete b")
}

func TestReadVersionAsksTheServerForThePresent(t *testing.T) {
	f := newFixture(t)
	l := f.listenToAll()
	l.expect("snapshot 1: 0 objects")
	f.create("a", "b")
	l.expect("create a", "create b")
	var reads atomic.Int32
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.RawQuery == "limit=1" && strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadataList") {
			reads.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	write := func(value string) string {
		f.patch("b", `{"data":{"k":"`+value+`"}}`)
		return must(f.configMaps.Get(t.Context(), "b", metav1.GetOptions{})).ResourceVersion
	}
	request := model.ReadVersion{Source: model.Source{Target: "shop"}, Generation: 7}
	before, got, after := write("0"), l.ReadVersion(t.Context(), request), write("1")
	if got.Err != nil || got.Source != request.Source || got.Generation != 7 || reads.Load() != 1 {
		t.Fatalf("got %+v in %d reads", got, reads.Load())
	}
	if must(resourceversion.CompareResourceVersion(got.Version, before)) < 0 || must(resourceversion.CompareResourceVersion(got.Version, after)) >= 0 {
		t.Errorf("read %s between the writes %s and %s", got.Version, before, after)
	}

	for name, answer := range map[string]http.HandlerFunc{
		"a refusal":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"no version": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") },
	} {
		f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { answer(w, r) })
		if got := l.ReadVersion(t.Context(), request); got.Err == nil || got.Version != "" {
			t.Errorf("%s gave %+v", name, got)
		}
	}
}

func TestWatchesThatOpenAndBringNothingAreAFailure(t *testing.T) {
	for name, answer := range map[string]string{"ended": "", "cut": `{"type":`, "not JSON": "<html>", "an error": strings.ReplaceAll(expired, `"Expired","code":410`, `"InternalError","code":500`)} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			l := f.listenToAll()
			l.expect("snapshot 1: 0 objects")
			f.create("a")
			l.expect("create a")
			var watches atomic.Int32
			f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if isList(r.URL.Path) && watches.Add(1) <= 4 {
					_, _ = io.WriteString(w, answer)
				} else {
					next.ServeHTTP(w, r)
				}
			})
			f.proxy.CloseWatches()
			l.expect("failing")
			f.create("b")
			l.expect("working", "create b")
		})
	}
}

func TestASoleSubscriberCanAskForARealList(t *testing.T) {
	f := newFixture(t)
	l := f.listenToAll()
	l.expect("snapshot 1: 0 objects")
	asked := make(chan struct{})
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		<-asked
		next.ServeHTTP(w, r)
	})
	l.Relist()
	l.TakeSnapshot(2)
	close(asked)
	l.expect("relisting", "snapshot 2: 0 objects")

	f.listenToAll()
	l.Relist()
	l.TakeSnapshot(3)
	l.expect("snapshot 3: 0 objects")
}

func TestOnlyTheServersWordConfirmsAnAbsence(t *testing.T) {
	f := newFixture(t)
	f.create("present", "going")
	f.patch("going", `{"metadata":{"finalizers":["example.com/wait"]}}`)
	f.delete("going")
	l := f.listenToAll()
	l.expect("snapshot 1: 1 objects")
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/gateway") {
			next = http.NotFoundHandler()
		}
		next.ServeHTTP(w, r)
	})
	ids := func(names ...string) (ids []object.ID) {
		for _, name := range names {
			ids = append(ids, object.ID{Kind: "ConfigMap", Namespace: f.scope.Namespace, Name: name})
		}
		return ids
	}
	got := l.Confirm(t.Context(), model.Confirm{Objects: ids("gateway", "../secrets/x", "absent", "going", "present")})
	if diff := cmp.Diff([][]object.ID{ids("absent", "going"), ids("present")}, [][]object.ID{got.Gone, got.Present}); diff != "" || got.Err == nil {
		t.Errorf("the error is %v; gone and present:\n%s", got.Err, diff)
	}
}

func TestAListStopsBeforeMemoryRunsOut(t *testing.T) {
	limit := debug.SetMemoryLimit(3 << 20)
	fixtures := []*fixture{newFixtureOn(t, server), newFixtureOn(t, server)}
	debug.SetMemoryLimit(limit)
	f, paged := fixtures[0], fixtures[1]
	for i := range 17 {
		must(f.configMaps.Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("cm-", i)}, Data: map[string]string{"k": strings.Repeat("x", 1e6)},
		}, metav1.CreateOptions{}))
	}
	paged.scope = f.scope
	paged.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("sendInitialEvents") {
			w.WriteHeader(http.StatusUnprocessableEntity)
			return
		}
		next.ServeHTTP(w, r)
	})
	for _, f := range fixtures {
		l := f.listenToAll()
		l.await("an input", func() bool { return len(l.inputs) > 0 })
		if health, _ := l.inputs[0].(model.StreamHealth); !strings.Contains(fmt.Sprint(health.Err), "do not fit in memory") {
			t.Errorf("the stream's error is %v", health.Err)
		}
	}
}
