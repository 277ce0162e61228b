package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/scenario"
)

// rig is a cluster of its own with some ConfigMaps, and a remote for them.
type rig struct {
	*scenario.Scenario
	objects int
	edits   int
	// pushed receives the time at which the server had answered a push.
	pushed   chan time.Time
	requests atomic.Int64
}

func nameOf(i int) string { return fmt.Sprintf("config-%05d", i) }

// configMap returns the manifest of one with 1 KiB of data of its own.
func configMap(i int, labels string) string {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	var payload strings.Builder
	for range 1024 {
		payload.WriteByte('a' + byte(random.IntN(26)))
	}
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  labels: {%s}\ndata:\n  payload: %s\n  value: first\n",
		nameOf(i), labels, payload.String())
}

func newRig(b *testing.B, objects int, labels string) *rig {
	r := &rig{Scenario: scenario.NewStage(b).Scenario(b), objects: objects, pushed: make(chan time.Time, 1)}
	const connections = 8
	var creators sync.WaitGroup
	errs := make([]error, connections)
	for c := range connections {
		creators.Go(func() {
			for i := c; i < objects && errs[c] == nil; i += connections {
				errs[c] = r.TryCreate("%s", configMap(i, labels))
			}
		})
	}
	creators.Wait()
	r.Must(errors.Join(errs...))
	return r
}

// mirror starts the operator, with no proxy in its way, and waits for its first snapshot.
func (r *rig) mirror() {
	operator, err := cluster.StartOperator(r.T.Context(), cluster.OperatorOptions{Kubeconfig: r.Cluster.Kubeconfig})
	r.Must(err)
	r.T.Cleanup(func() {
		if err := operator.Stop(); err != nil {
			r.T.Error(err)
		}
		if r.T.Failed() {
			r.T.Logf("the operator logged:\n%s", operator.Logs())
		}
	})
	r.Mirror("{commit: {window: 0s}, interval: 1h}", "{}")
	r.Repo.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		r.requests.Add(1)
		next.ServeHTTP(w, req)
		if strings.HasSuffix(req.URL.Path, "/git-receive-pack") {
			select {
			case r.pushed <- time.Now():
			case <-req.Context().Done():
			}
		}
	})
}

// edit is one change of a ConfigMap's value.
type edit struct {
	name, value string
	// took is from before the API request until the push was answered.
	took time.Duration
}

// edit changes another ConfigMap each time.
func (r *rig) edit() edit {
	const stride = 7919 // a prime, to spread the edits over the folder
	r.edits++
	e := edit{name: nameOf(r.edits * stride % r.objects), value: fmt.Sprintf("edit-%05d", r.edits)}
	start := time.Now()
	r.SetValue(e.name, e.value)
	select {
	case end := <-r.pushed:
		e.took = end.Sub(start)
	case <-time.After(scenario.Patience):
		r.T.Fatalf("the edit of %s was not pushed", e.name)
	}
	return e
}
