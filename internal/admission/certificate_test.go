package admission

import (
	"bytes"
	"maps"
	"testing"
	"testing/synctest"
	"time"
)

func TestRotationNeverServesWhatIsNotTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const host = "backflow-webhook.backflow.svc"
		data := map[string][]byte{}
		step := func(host string, rename bool) (id identity, changed bool) {
			t.Helper()
			before := maps.Clone(data)
			if err := rotate(data, host, rename, time.Now()); err != nil {
				t.Fatal(err)
			}
			id, err := issuedIdentity(data)
			if err != nil {
				t.Fatal(err)
			}
			return id, !maps.EqualFunc(before, data, bytes.Equal)
		}
		last, _ := step(host, true)
		rotations := 0
		for range 13 {
			time.Sleep(31 * 24 * time.Hour)
			id, changed := step(host, true)
			if changed {
				rotations++
			}
			// Either the API server or a replica may be the first to hear of a rotation.
			for _, pair := range []identity{{certificate: id.certificate, roots: last.roots}, {certificate: last.certificate, roots: id.roots}} {
				if err := pair.verify(host); err != nil {
					t.Errorf("after %d rotations: %v", rotations, err)
				}
			}
			last = id
		}
		if rotations != 3 {
			t.Errorf("%d rotations in 13 months, want 3", rotations)
		}

		if _, changed := step("127.0.0.1", false); changed {
			t.Error("a running replica replaced the certificate of another host")
		}
		data[nextKey] = []byte("damaged")
		if id, _ := step("127.0.0.1", true); id.verify("127.0.0.1") != nil {
			t.Error("a starting replica kept the certificate of another host")
		}
	})
}
