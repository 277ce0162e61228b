package watch_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/watch"
	"backflow.dev/backflow/test/cluster"
)

var server *cluster.Cluster

func TestMain(m *testing.M) {
	var err error
	if server, err = cluster.Start(context.Background(), cluster.Options{}); err == nil {
		m.Run()
		err = server.Stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// fixture is a namespace of ConfigMaps, watched through a proxy of its own.
type fixture struct {
	t          *testing.T
	configMaps typedcorev1.ConfigMapInterface
	proxy      *cluster.Proxy
	cluster    *watch.Cluster
	scope      watch.Scope
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	core := must(typedcorev1.NewForConfig(server.Config))
	namespace := must(core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "shop-"}}, metav1.CreateOptions{}))
	f := &fixture{t: t, configMaps: core.ConfigMaps(namespace.Name), proxy: must(server.StartProxy())}
	t.Cleanup(f.proxy.Close)
	f.cluster = must(watch.NewCluster(f.proxy.Config, logr.Discard()))
	f.scope = watch.Scope{Resource: must(f.cluster.Resolve(t.Context(), "cm", false))[0], Namespace: namespace.Name}
	return f
}

func (f *fixture) create(names ...string) {
	for _, name := range names {
		must(f.configMaps.Create(f.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
	}
}

func (f *fixture) patch(name, patch string) {
	must(f.configMaps.Patch(f.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (f *fixture) delete(name string) {
	must(0, f.configMaps.Delete(f.t.Context(), name, metav1.DeleteOptions{}))
}

// listener is a subscription whose inputs read as short lines.
type listener struct {
	*watch.Subscription
	t     *testing.T
	queue *watch.Queue
	heard []string
	// position is that of the last snapshot.
	position model.Position
	// stop closes the subscription before the test ends.
	stop func()
}

func (f *fixture) listen(selector string, from model.Position, queueLimit int) *listener {
	l := &listener{t: f.t, queue: watch.NewQueue(queueLimit)}
	l.Subscription = f.subscribe("shop", selector, from, l.queue)
	return l
}

func (f *fixture) subscribe(target model.TargetID, selector string, from model.Position, queue *watch.Queue) *watch.Subscription {
	filter := watch.Filter{Selectors: []object.Selector{{Labels: must(labels.Parse(selector))}}, Rules: must(object.NewRules(object.Ignore{}))}
	sub := f.cluster.Subscribe(model.Watch{Source: model.Source{Target: target}, Generation: 1, From: from}, f.scope, filter, queue)
	f.t.Cleanup(sub.Close)
	return sub
}

func (f *fixture) listenToAll() *listener { return f.listen("", model.Position{}, 1<<20) }

// expect takes the next inputs.
func (l *listener) expect(want ...string) {
	l.t.Helper()
	for deadline := time.After(time.Minute); len(l.heard) < len(want); {
		select {
		case <-l.queue.Ready():
			for _, in := range l.queue.Drain() {
				if line := l.describe(in); line != "" {
					l.heard = append(l.heard, line)
				}
			}
		case <-deadline:
			l.t.Fatalf("heard %q, want %q", l.heard, want)
		}
	}
	if diff := cmp.Diff(want, l.heard[:len(want)]); diff != "" {
		l.t.Fatal(diff)
	}
	l.heard = l.heard[len(want):]
}

func (l *listener) describe(in model.Input) string {
	switch in := in.(type) {
	case model.Listed:
		l.position = in.Position
		line := fmt.Sprintf("snapshot %d: %d objects", in.Generation, len(in.Contents.Objects))
		for _, id := range in.Vanished {
			line += ", vanished " + id.Name
		}
		return line
	case model.Edited:
		if in.Edit.After == nil {
			return "delete " + in.Edit.ID.Name
		} else if in.Edit.Before == nil {
			return "create " + in.Edit.ID.Name
		}
		return "edit " + in.Edit.ID.Name
	case model.Overflowed:
		return fmt.Sprintf("lost %d edits, %d deletions", in.Edits, len(in.Deletions))
	case model.Relisting:
		return "relisting"
	case model.StreamHealth:
		if in.Err != nil {
			return "failing"
		}
		return "working"
	default:
		return ""
	}
}

func TestResolveTakesKubectlsSpellings(t *testing.T) {
	f := newFixture(t)
	for want, spellings := range map[string][]string{
		"v1 configmaps":       {"configmaps", "configmap", "cm", "ConfigMap", "configmaps.v1."},
		"v1 events":           {"events", "ev"},
		"apps/v1 deployments": {"deploy", "deployments.apps", "Deployment.v1.apps", "deploy.apps"},

		"events.k8s.io/v1 events":                 {"events.events.k8s.io"},
		"networking.k8s.io/v1 ingresses":          {"ing", "ingress.networking"},
		"autoscaling/v2 horizontalpodautoscalers": {"hpa"},
		"autoscaling/v1 horizontalpodautoscalers": {"hpa.v1.autoscaling"},
	} {
		for _, spelling := range spellings {
			got, err := f.cluster.ResolveMirrored(t.Context(), spelling, false)
			if err != nil || len(got) != 1 || got[0].GroupVersion().String()+" "+got[0].Resource != want {
				t.Errorf("%s: got %v, %v; want %s", spelling, got, err, want)
			}
		}
	}
	if all, err := f.cluster.ResolveMirrored(t.Context(), "all", false); len(all) < 5 {
		t.Errorf("the category gave %v, %v", all, err)
	}
	for _, name := range []string{"", "nope", "cm.apps", "deployments.v9.apps", "Secret", "pods/log"} {
		if got, err := f.cluster.ResolveMirrored(t.Context(), name, false); err == nil || errors.Is(err, watch.ErrUndiscovered) {
			t.Errorf("%q: got %v, %v", name, got, err)
		}
	}
}

func isList(path string) bool { return strings.HasSuffix(path, "/configmaps") }
