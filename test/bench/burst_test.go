package bench

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/test/cluster"
)

// BenchmarkBurst compares the time until Git holds 2,000 edits of 500 objects,
// each as a commit, with the time that it takes to send them.
func BenchmarkBurst(b *testing.B) {
	b.Run("webhook=off", func(b *testing.B) { benchmarkBurst(b) })
	b.Run("webhook=on", func(b *testing.B) {
		address, err := cluster.FreeAddresses(1)
		if err != nil {
			b.Fatal(err)
		}
		benchmarkBurst(b, "--webhook-bind-address", address[0])
	})
}

func benchmarkBurst(b *testing.B, args ...string) {
	const rounds = 3
	r := newRig(b, scaled(500), "")
	r.mirror(args...)
	var ours, theirs []time.Duration
	for b.Loop() {
		for range rounds {
			sent, equal := r.burst(scaled(2000))
			ours, theirs = append(ours, equal), append(theirs, sent)
		}
	}
	reportRatio(b, "send", ours, theirs)
}

// BenchmarkEndurance compares the memory after 100,000 edits of 500 objects
// with that after the first 10,000.
func BenchmarkEndurance(b *testing.B) {
	const stages = 10
	r := newRig(b, 500, "")
	r.mirror()
	var resident []float64
	for range stages {
		r.burst(scaled(100_000) / stages)
		resident = append(resident, r.residentMiB())
	}
	b.Logf("MiB after each tenth: %.0f", resident)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(resident[0], "first-MiB")
	b.ReportMetric(resident[stages-1], "last-MiB")
	b.ReportMetric(resident[stages-1]/resident[0], "ratio")
}

// burst makes edits over four connections, each as fast as the server answers.
// It returns how long it took until they were sent, and until they were pushed.
func (r *rig) burst(edits int) (sent, equal time.Duration) {
	var connections [4]rest.Interface
	for i := range connections {
		config := rest.CopyConfig(r.Cluster.Config)
		config.Dial = new(net.Dialer).DialContext // clients with a dialer share no connection
		client, err := corev1.NewForConfig(config)
		r.Must(err)
		connections[i] = client.RESTClient()
	}
	base, first := r.Head(), r.edits+1
	r.edits += edits
	valueOf := func(i int) string { return fmt.Sprintf("edit-%05d", first+i) }
	// A whole number of objects for each connection keeps an object's edits in order.
	objects := r.objects - r.objects%len(connections)

	start := time.Now()
	r.Must(inParallel(len(connections), edits, func(lane, i int) error {
		return connections[lane].Patch(types.MergePatchType).Namespace(r.Namespace).Resource("configmaps").Name(nameOf(i % objects)).
			Body(fmt.Appendf(nil, `{"data": {"value": %q}}`, valueOf(i))).Do(r.T.Context()).Error()
	}))
	sent = time.Since(start)
	for pushed := false; !pushed; {
		equal = r.nextPush().Sub(start)
		pushed = r.RunGit("rev-list", "--count", base+"..main") == strconv.Itoa(edits)
	}
	// The count may have taken in a push that was still being answered.
	select {
	case at := <-r.pushed:
		equal = at.Sub(start)
	case <-time.After(time.Second):
	}

	files := r.Files()
	for i := max(0, edits-objects); i < edits; i++ {
		if name := nameOf(i % objects); !strings.Contains(files[r.Path("configmaps", name)], valueOf(i)) {
			r.T.Fatalf("Git lacks the last edit of %s", name)
		}
	}
	return sent, equal
}
