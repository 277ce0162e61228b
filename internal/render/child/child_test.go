package child_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"backflow.dev/backflow/internal/render/child"
)

func TestMain(m *testing.M) {
	child.Serve(map[string]child.Tool{
		"pid":   func(child.Request) ([][]byte, error) { return [][]byte{[]byte(strconv.Itoa(os.Getpid()))}, nil },
		"fail":  func(child.Request) ([][]byte, error) { return nil, errors.New("no good") },
		"panic": func(child.Request) ([][]byte, error) { panic("broken") },
		"exit":  func(child.Request) ([][]byte, error) { os.Exit(1); return nil, nil },
		"hang":  hang,
		// hoard hangs with 80 MiB.
		"hoard": func(r child.Request) ([][]byte, error) {
			defer runtime.KeepAlive(bytes.Repeat([]byte{1}, 80<<20))
			if r.Alone {
				return hang(r)
			}
			return hang(child.Request{}) // until it is stopped, and tried again as a large one
		},
		// answer gives as many MiB as Dir says, and holds only one.
		"answer": func(r child.Request) ([][]byte, error) {
			n, _ := strconv.Atoi(r.Dir)
			return slices.Repeat([][]byte{make([]byte, 1<<20)}, n), nil
		},
		// hold takes as many MiB as Dir says, a little at a time.
		"hold": func(r child.Request) ([][]byte, error) {
			var held [][]byte
			for n, _ := strconv.Atoi(r.Dir); len(held) < n; time.Sleep(time.Millisecond) {
				held = append(held, bytes.Repeat([]byte{1}, 1<<20))
			}
			return [][]byte{held[0][:1]}, nil
		},
	})
	m.Run()
}

// hang leaves its process ID in a file.
func hang(r child.Request) ([][]byte, error) {
	_ = os.WriteFile(r.Dir, []byte(strconv.Itoa(os.Getpid())), 0o644)
	time.Sleep(time.Hour)
	return nil, nil
}

func pid(t *testing.T, render child.Renderer, alone bool) int {
	t.Helper()
	out, err := render(child.Request{Tool: "pid", Alone: alone})
	if err != nil {
		t.Fatal(err)
	}
	n, _ := strconv.Atoi(string(out[0]))
	return n
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return condition(), nil }); err != nil {
		t.Fatal(err)
	}
}

func isGone(pid int) bool {
	process, err := os.FindProcess(pid)
	return err != nil || process.Signal(syscall.Signal(0)) != nil
}

func TestAChildIsKeptUnlessARenderMustBeAlone(t *testing.T) {
	render := child.NewPool(child.DefaultLimits()).Renderer(t.Context())
	first, alone := pid(t, render, false), pid(t, render, true)
	if again := pid(t, render, false); first == os.Getpid() || alone == first || again != first {
		t.Errorf("the renders ran in %d, %d and %d", first, alone, again)
	}
	await(t, func() bool { return isGone(alone) })

	process, _ := os.FindProcess(first)
	if err := process.Kill(); err != nil {
		t.Fatal(err)
	}
	await(t, func() bool { return isGone(first) })
	pid(t, render, false)
}

func TestAFailedRenderFailsAlone(t *testing.T) {
	render := child.NewPool(child.Limits{Time: time.Minute, Memory: 128 << 20}).Renderer(t.Context())
	for request, want := range map[[2]string]error{
		{"fail"}:          child.Failure("no good"),
		{"panic"}:         child.Failure("panic gave up: broken"),
		{"exit"}:          child.Stopped("crashed"),
		{"hold", "64"}:    nil,
		{"answer", "16"}:  nil,
		{"answer", "17"}:  child.Stopped("needed more than 128 MiB of memory"),
		{"hold", "10000"}: child.Stopped("needed more than 128 MiB of memory"),
	} {
		if _, err := render(child.Request{Tool: request[0], Dir: request[1]}); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", request, err, want)
		}
		pid(t, render, false)
	}
}

func TestARenderPastItsDeadlineIsNotStartedAgain(t *testing.T) {
	render := child.NewPool(child.Limits{Time: time.Second, Memory: 128 << 20}).Renderer(t.Context())
	request := child.Request{Tool: "hang", Dir: filepath.Join(t.TempDir(), "pid")}
	for range 2 {
		_ = os.Remove(request.Dir) // the first render may not have come that far
		if _, err := render(request); !errors.Is(err, child.Stopped("did not finish within 1s")) {
			t.Fatalf("got %v", err)
		}
	}
	if _, err := os.Stat(request.Dir); err == nil {
		t.Error("it was started again")
	}
}

func TestAHangingRenderHoldsUpNoOtherAndEndsWithItsContext(t *testing.T) {
	pool, file := child.NewPool(child.Limits{Time: time.Hour, Memory: 128 << 20}), filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := pool.Renderer(ctx)(child.Request{Tool: "hang", Dir: file})
		ended <- err
	}()
	var hanging int
	await(t, func() bool {
		text, _ := os.ReadFile(file)
		hanging, _ = strconv.Atoi(string(text))
		return hanging != 0
	})
	pid(t, pool.Renderer(t.Context()), false)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) || !isGone(hanging) {
		t.Errorf("got %v, and the child is gone: %t", err, isGone(hanging))
	}
}

func TestTheChildrenShareOneBudget(t *testing.T) {
	for name, test := range map[string]struct {
		// idle is set if a child waits for the next render.
		idle    bool
		running []child.Request
	}{
		"a large one and a small one": {running: []child.Request{{Tool: "hoard"}, {Tool: "hang"}}},
		"four that end the idle one":  {idle: true, running: slices.Repeat([]child.Request{{Tool: "hang", Alone: true}}, 4)},
	} {
		t.Run(name, func(t *testing.T) {
			pool, idle := child.NewPool(child.Limits{Time: time.Hour, Memory: 256 << 20}), 0
			ctx, cancel := context.WithCancel(t.Context())
			var running sync.WaitGroup
			defer running.Wait()
			defer cancel()
			if test.idle {
				idle = pid(t, pool.Renderer(ctx), false)
			}
			for _, request := range test.running {
				request.Dir = filepath.Join(t.TempDir(), "pid")
				running.Go(func() { _, _ = pool.Renderer(ctx)(request) })
				await(t, func() bool { _, err := os.Stat(request.Dir); return err == nil })
			}
			await(t, func() bool { return !test.idle || isGone(idle) })
			brief, stop := context.WithTimeout(ctx, time.Second)
			defer stop()
			if _, err := pool.Renderer(brief)(child.Request{Tool: "pid"}); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("one more render gave %v, and did not wait", err)
			}
			cancel()
			pid(t, pool.Renderer(t.Context()), false)
		})
	}
}

func TestARenderGetsOnlyWhatItsParentLeaves(t *testing.T) {
	render := child.NewPool(child.Limits{Time: time.Minute, Memory: 256 << 20, Total: 400 << 20}).Renderer(t.Context())
	if _, err := render(child.Request{Tool: "hold", Dir: "150"}); err != nil {
		t.Fatal(err)
	}
	defer runtime.KeepAlive(make([]byte, 256<<20))
	if _, err := render(child.Request{Tool: "hold", Dir: "150"}); err == nil || !strings.Contains(err.Error(), "memory limit leaves") {
		t.Errorf("got %v", err)
	}
}
