package journal

import (
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/test/cluster"
)

// rig is a store in a namespace of its own, whose requests are noted.
type rig struct {
	*testing.T
	Store
	next     http.RoundTripper
	requests []string
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	r.requests = append(r.requests, request.Method)
	return r.next.RoundTrip(request)
}

func TestTheStore(t *testing.T) {
	c, err := cluster.Start(t.Context(), cluster.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	for name, test := range map[string]func(*rig){
		"saves and loads":            savesAndLoads,
		"tells keys apart":           tellsKeysApart,
		"replaces a damaged journal": replacesADamagedJournal,
		"stores what fits":           storesWhatFits,
		"migrates a cursor":          migratesACursor,
		"doubts a cursor":            doubtsACursor,
		"lists and deletes":          listsAndDeletes,
		"tells a failure from damage": func(r *rig) {
			config, err := c.User("nobody")
			must(r, err)
			r.Client, err = client.New(config, client.Options{})
			must(r, err)
			if _, err := r.Load(r.Context(), shop); !apierrors.IsForbidden(err) || errors.Is(err, ErrDamaged) {
				r.Errorf("loading gave %v", err)
			}
			if err := r.Save(r.Context(), shop, sample()); !apierrors.IsForbidden(err) {
				r.Errorf("saving gave %v", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, config := &rig{T: t}, rest.CopyConfig(c.Config)
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				r.next = next
				return r
			})
			api, err := client.New(config, client.Options{})
			must(t, err)
			r.Store = Store{Client: api, Namespace: strings.ReplaceAll(name, " ", "-")}
			must(t, api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace}}))
			test(r)
		})
	}
}

func (r *rig) load(key Key) model.Journal {
	r.Helper()
	j, err := r.Load(r.Context(), key)
	must(r, err)
	return j
}

func (r *rig) stored() *corev1.Secret {
	secret := r.secret(shop.Target)
	must(r, r.Client.Get(r.Context(), client.ObjectKeyFromObject(secret), secret))
	return secret
}

func (r *rig) wantError(err, sentinel error, words ...string) {
	r.Helper()
	if !errors.Is(err, sentinel) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		r.Errorf("got %v, want %v with %q", err, sentinel, words)
	}
}

// createLease creates one as the releases before the journal wrote it.
func (r *rig) createLease() *coordinationv1.Lease {
	text, err := os.ReadFile("testdata/lease.yaml")
	must(r, err)
	lease := &coordinationv1.Lease{}
	must(r, yaml.Unmarshal(text, lease))
	lease.Namespace = r.Namespace
	must(r, r.Client.Create(r.Context(), lease))
	return lease
}

func savesAndLoads(r *rig) {
	equal(r, model.Journal{}, r.load(shop))
	must(r, r.Save(r.Context(), shop, journalOf()))
	r.requests = nil
	must(r, r.Save(r.Context(), shop, sample()))
	equal(r, []string{http.MethodPut}, r.requests)
	equal(r, sample(), r.load(shop))

	secret := r.stored()
	equal(r, "backflow.dev/journal", secret.Type)
	equal(r, map[string]string{"backflow.dev/journal": "true"}, secret.Labels)
	equal(r, map[string]string{"backflow.dev/target": "shop/shop", "backflow.dev/ignore": "true"}, secret.Annotations)
}

func tellsKeysApart(r *rig) {
	must(r, r.Save(r.Context(), shop, sample()))
	successor := Key{shop.Target, "another", shop.Fingerprint}
	got, err := r.Load(r.Context(), successor)
	equal(r, model.Journal{}, got)
	equal(r, true, errors.Is(err, ErrOrphaned))
	equal(r, model.Journal{}, r.load(Key{types.NamespacedName{Namespace: "shop", Name: "another"}, shop.Owner, shop.Fingerprint}))
	equal(r, model.Journal{Entries: sample().Entries[1:]}, r.load(Key{shop.Target, shop.Owner, "another"}))

	must(r, r.Save(r.Context(), shop, model.Journal{Entries: sample().Entries[:1]}))
	equal(r, model.Journal{}, r.load(successor))
}

func replacesADamagedJournal(r *rig) {
	must(r, r.Save(r.Context(), shop, sample()))
	secret := r.stored()
	secret.Data[dataKey] = secret.Data[dataKey][:100]
	must(r, r.Client.Update(r.Context(), secret))
	got, err := r.Load(r.Context(), shop)
	r.wantError(err, ErrDamaged, secret.Name, "make again")
	equal(r, model.Journal{}, got)

	must(r, r.Save(r.Context(), shop, sample()))
	equal(r, sample(), r.load(shop))
}

func storesWhatFits(r *rig) {
	j := journalOf(edit(2, model.StageQueued, noise(600<<10)), edit(3, model.StagePushed, noise(600<<10)))
	must(r, r.Save(r.Context(), shop, j))
	j.Entries[1] = edit(3, model.StageQueued, noise(601<<10))
	r.wantError(r.Save(r.Context(), shop, j), ErrFull, r.stored().Name, "no room for 1 of")
	equal(r, j.Entries[:1], r.load(shop).Entries)
}

func migratesACursor(r *rig) {
	lease := r.createLease()
	deletion := func(collection model.CollectionID, id object.ID, version string) model.Entry {
		return model.Entry{
			Collection: collection, Object: id, Op: model.Delete, Version: version,
			Actor: model.Unknown, Stage: model.StageUnconfirmed, Arrived: lease.CreationTimestamp.Time,
		}
	}
	want := model.Journal{
		Cursors: map[model.CollectionID]model.Position{deployments: at(42), "configmaps/shop": at(120)},
		Since:   "c0ffee", Applier: "applier-uid", Prunable: []object.ID{{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "old"}},
		Entries: []model.Entry{
			deletion(deployments, web, "41"),
			deletion("configmaps/shop", object.ID{Kind: "ConfigMap", Namespace: "shop", Name: "flags"}, "100"),
		},
	}
	equal(r, want, r.load(shop))

	must(r, r.Save(r.Context(), shop, want))
	if err := r.Client.Get(r.Context(), client.ObjectKeyFromObject(lease), lease); !apierrors.IsNotFound(err) {
		r.Errorf("reading the Lease gave %v", err)
	}
	equal(r, want, r.load(shop))
}

func doubtsACursor(r *rig) {
	lease := r.createLease()
	equal(r, model.Journal{}, r.load(Key{shop.Target, shop.Owner, "another"}))

	lease.Annotations[cursorAnnotation] = strings.Replace(lease.Annotations[cursorAnnotation], "applier-uid", "another", 1)
	must(r, r.Client.Update(r.Context(), lease))
	equal(r, "", r.load(shop).Applier)

	lease.Annotations[cursorAnnotation] = "{"
	must(r, r.Client.Update(r.Context(), lease))
	_, err := r.Load(r.Context(), shop)
	r.wantError(err, ErrDamaged, lease.Name)
}

func listsAndDeletes(r *rig) {
	wantTargets := func(want ...types.NamespacedName) {
		r.Helper()
		got, err := r.Targets(r.Context())
		must(r, err)
		equal(r, want, got)
	}
	blog := types.NamespacedName{Namespace: "blog", Name: "blog"}
	must(r, r.Save(r.Context(), Key{Target: blog}, sample()))
	r.createLease()
	wantTargets(blog, shop.Target)
	must(r, r.Delete(r.Context(), shop.Target))
	wantTargets(blog)

	must(r, r.Save(r.Context(), shop, sample()))
	r.createLease()
	wantTargets(blog, shop.Target)
	for _, target := range []types.NamespacedName{blog, shop.Target, shop.Target} {
		must(r, r.Delete(r.Context(), target))
	}
	wantTargets()
}
