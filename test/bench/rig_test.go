package bench

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/scenario"
)

var scale = flag.Float64("scale", 1, "multiplies the sizes of all but the one-edit benchmarks, for a quick try")

func scaled(size int) int { return max(1, int(float64(size)**scale)) }

// rig is a namespace with some ConfigMaps, and a remote for them.
type rig struct {
	*scenario.Scenario
	operator *cluster.Operator
	objects  int
	edits    int
	// pushed holds the time at which the server last answered a push, until it is taken.
	pushed   chan time.Time
	requests atomic.Int64
	// served is the time that the Git server has spent on them.
	served atomic.Int64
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

// newRig starts a cluster of its own.
func newRig(b *testing.B, objects int, labels string) *rig {
	r := rigOn(scenario.NewStage(b), b, objects)
	r.Must(inParallel(8, objects, func(_, i int) error { return r.create(i, labels) }))
	return r
}

// create sends a typed object, which travels as protobuf and costs the server least.
func (r *rig) create(i int, labels string) error {
	var object corev1.ConfigMap
	if err := yaml.Unmarshal([]byte(configMap(i, labels)), &object); err != nil {
		return err
	}
	object.Namespace = r.Namespace
	return r.Client.Create(r.T.Context(), &object)
}

// rigOn leaves it to the caller to create the objects.
func rigOn(stage *scenario.Stage, b *testing.B, objects int) *rig {
	return &rig{Scenario: stage.Scenario(b), objects: objects, pushed: make(chan time.Time, 1)}
}

// inParallel deals out the numbers below n to some lanes, each of which stops at its first error.
func inParallel(lanes, n int, do func(lane, i int) error) error {
	var running sync.WaitGroup
	errs := make([]error, lanes)
	for lane := range lanes {
		running.Go(func() {
			for i := lane; i < n && errs[lane] == nil; i += lanes {
				errs[lane] = do(lane, i)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// start runs the operator, with no proxy in its way, in place of any earlier one.
func (r *rig) start(args ...string) {
	if r.operator != nil {
		r.Must(r.operator.Stop())
	}
	operator, err := cluster.StartOperator(r.T.Context(), cluster.OperatorOptions{Kubeconfig: r.Cluster.Kubeconfig, Args: args})
	r.Must(err)
	r.operator = operator
	r.T.Cleanup(func() {
		if err := operator.Stop(); err != nil {
			r.T.Error(err)
		}
		if logs := operator.Logs(); r.T.Failed() {
			r.T.Logf("the operator's log ends:\n%s", logs[max(0, len(logs)-8<<10):])
		}
	})
}

const branchSpec = "{commit: {window: 0s}, interval: 1h}"

// mirror starts the operator and waits for its first snapshot.
func (r *rig) mirror(args ...string) {
	r.start(args...)
	r.Mirror(branchSpec, "{}")
	r.observe()
}

// observe counts the remote's requests and times its pushes from now on.
func (r *rig) observe() {
	r.Repo.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		r.requests.Add(1)
		start := time.Now()
		next.ServeHTTP(w, req)
		r.served.Add(int64(time.Since(start)))
		if strings.HasSuffix(req.URL.Path, "/git-receive-pack") {
			select {
			case <-r.pushed:
			default:
			}
			r.pushed <- time.Now()
		}
	})
}

// nextPush waits for a push that has not been taken, and returns when it was answered.
func (r *rig) nextPush() time.Time {
	const patience = 5 * time.Minute
	select {
	case at := <-r.pushed:
		return at
	case <-time.After(patience):
		r.T.Fatalf("nothing was pushed for %v", patience)
		return time.Time{}
	}
}

// edit is one change of a ConfigMap's value.
type edit struct {
	name, value string
	// took is from before the API request until the push was answered.
	took time.Duration
	// api and git are the parts of that which the two servers took.
	api, git time.Duration
}

// edit changes another ConfigMap each time.
func (r *rig) edit() edit {
	const stride = 7919 // a prime, to spread the edits over the folder
	r.edits++
	e := edit{name: nameOf(r.edits * stride % r.objects), value: fmt.Sprintf("edit-%05d", r.edits)}
	start, served := time.Now(), r.served.Load()
	r.SetValue(e.name, e.value)
	e.api = time.Since(start)
	e.took, e.git = r.nextPush().Sub(start), time.Duration(r.served.Load()-served)
	return e
}

// residentMiB is the memory of the operator and its children now. The pages of their binary count once.
func (r *rig) residentMiB() float64 { return r.memory("VmRSS") }

// peakMiB adds up the most that each of those processes has had.
func (r *rig) peakMiB() float64 { return r.memory("VmHWM") }

func (r *rig) memory(field string) float64 {
	read := func(pid, field string) (kib float64) {
		status, err := os.ReadFile("/proc/" + pid + "/status")
		if err != nil {
			r.T.Skipf("measuring memory needs Linux: %v", err)
		}
		_, value, _ := strings.Cut(string(status), field+":")
		_, err = fmt.Sscan(value, &kib)
		r.Must(err)
		return kib
	}
	kib := read(strconv.Itoa(r.operator.PID()), field)
	for _, child := range r.operator.Children() {
		kib += read(child, field) - read(child, "RssFile")
	}
	return kib / 1024
}
