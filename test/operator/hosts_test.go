package operator_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"backflow.dev/backflow/test/scenario"
)

func TestAnEditLandsBetweenTheCommitsOfABot(t *testing.T) {
	s := shared(t)
	s.ConfigMap("web", "one")
	s.Mirror("{}", "{}")
	s.Repo.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		time.Sleep(400 * time.Millisecond)
		next.ServeHTTP(w, req)
	})
	var bot sync.WaitGroup
	stop := make(chan struct{})
	defer bot.Wait()
	defer close(stop)
	s.Commit(map[string]string{"bot": "first"})
	bot.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case now := <-tick:
				if _, err := s.Repo.Commit("main", "Bump", map[string]string{"bot": now.String()}); err != nil {
					t.Error(err)
				}
			case <-stop:
				return
			}
		}
	})
	start := time.Now()
	s.SetValue("web", "two")
	s.WaitValue("web", "two")
	t.Logf("the edit took %v", time.Since(start))
}

func TestAHostGetsThePauseThatItAsksFor(t *testing.T) {
	s := shared(t)
	s.ConfigMap("web", "one")
	s.Mirror("{}", "{}")
	var until atomic.Pointer[time.Time]
	s.Repo.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if until.CompareAndSwap(nil, new(time.Now().Add(3*time.Second))) {
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		if early := time.Until(*until.Load()); early > 0 {
			t.Errorf("%s came %v early", req.URL, early)
		}
		next.ServeHTTP(w, req)
	})
	s.SetValue("web", "two")
	s.WaitValue("web", "two")
}

// Deep nesting meets the same refusal as a file of over 256 MiB, and is quicker to commit.
func TestACommitPastTheLimitsThatWasTakenBackStopsNothing(t *testing.T) {
	s := private(t)
	operator := s.RunOperator()
	s.ConfigMap("web", "one")
	s.Mirror("{}", "{}")
	deep := strings.Repeat("d/", 2100) + "file"
	s.Commit(map[string]string{deep: "text"})
	s.SetValue("web", "two")
	s.WaitNotReady("GitBranch/main", "nested more than")
	s.Commit(nil, deep)
	s.WaitValue("web", "two")

	s.Must(operator.Stop())
	s.Commit(map[string]string{deep: "text"})
	s.Commit(nil, deep)
	s.SetValue("web", "three")
	s.RunOperator()
	s.WaitValue("web", "three")
	s.WaitReady(scenario.Target)
	equal(t, "the commits", s.RunGit("rev-list", "--count", "main"), "7")
}
