package remote

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"backflow.dev/backflow/internal/gitrepo"
)

// These tests run on synctest's clock, where a sleep takes no time.

func TestOnlyTheFirstFetchIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, answers := NewCache(Policy{}).Fetcher(t.Context(), gitrepo.Remote{}), make(chan string)
		var fetches atomic.Int32
		get := func() (item, error) {
			return f.get(request{}, mutable, func(context.Context, route, item) (item, error) {
				fetches.Add(1)
				if digest := <-answers; digest != "" {
					return item{Blob: Blob{Digest: digest}}, nil
				}
				return item{}, failure("it is down")
			})
		}
		// step lets time pass, asks, and expects an answer at once.
		step := func(pause time.Duration, digest, failed string, started int32) {
			t.Helper()
			time.Sleep(pause)
			synctest.Wait()
			before := time.Now()
			got, err := get()
			synctest.Wait()
			if wantError(t, err, failed); got.Digest != digest || fetches.Load() != started || time.Since(before) > 0 {
				t.Fatalf("got %q after %d fetches and %s", got.Digest, fetches.Load(), time.Since(before))
			}
		}
		for range 3 {
			go func() { _, _ = get() }()
		}
		step(firstWait, "", "still being fetched", 1)
		answers <- ""
		step(firstRetry-1, "", "it is down", 1)
		step(1, "", "it is down", 2)
		answers <- ""
		step(2*firstRetry-1, "", "it is down", 2)
		step(1, "", "it is down", 3)
		answers <- "one"
		step(mutable-1, "one", "", 3)
		step(1, "one", "", 4)
		answers <- ""
		step(firstRetry, "one", "", 5)
		answers <- "two"
		step(0, "two", "", 5)
	})
}

func TestTheLeastRecentlyUsedGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCache(Policy{})
		for _, name := range []string{"a1", "b1", "c1", "a2", "a1"} {
			time.Sleep(time.Second)
			_, _ = c.Fetcher(t.Context(), gitrepo.Remote{}).get(request{name: name}, forever, func(context.Context, route, item) (item, error) {
				return item{Blob: Blob{Digest: name[:1], Content: make([]byte, 1<<20)}}, nil
			})
		}
		if c.trim(5 << 19); len(c.entries) != 3 || c.entries[request{name: "b1"}] != nil {
			t.Errorf("%d entries are left; equal content should count once, and b1 go", len(c.entries))
		}
	})
}
