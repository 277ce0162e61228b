package child

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	// maxChildren is how many renders run at once. Others wait for their turn.
	maxChildren = 4
	// stoppedFor is how long a request that was stopped is refused without another try.
	stoppedFor = 10 * time.Minute
)

// Limits bound one render.
type Limits struct {
	Time time.Duration
	// Memory is in bytes.
	Memory int64
}

// DefaultLimits give one render half of the memory that the chart gives the operator.
func DefaultLimits() Limits { return Limits{Time: 2 * time.Minute, Memory: 512 << 20} }

// Failure is a tool's own error. It may quote any of the files.
type Failure string

func (f Failure) Error() string { return string(f) }

// Stopped says why a render did not come to its end, in words that follow the name of the tool.
type Stopped string

func (s Stopped) Error() string { return string(s) }

const errCrashed = Stopped("crashed")

var errOutOfMemory = errors.New("out of memory")

// Pool starts children as they are needed, and keeps one for the next render. It is safe for concurrent use.
type Pool struct {
	limits Limits
	// Every render has one of the turns. Only the one that also has large may take more than a quarter of the memory.
	turns, large chan struct{}
	idle         chan *process
	stopped      *cache.Expiring
}

// NewPool starts nothing yet. Its children end with this process.
func NewPool(limits Limits) *Pool {
	return &Pool{
		limits: limits, stopped: cache.NewExpiring(),
		turns: make(chan struct{}, maxChildren), large: make(chan struct{}, 1), idle: make(chan *process, 1),
	}
}

// Renderer returns the objects of a request, each as JSON. What is wrong with the files is a [Failure] or [Stopped].
type Renderer func(Request) ([][]byte, error)

// Renderer returns one whose renders end with ctx.
func (p *Pool) Renderer(ctx context.Context) Renderer {
	return func(r Request) ([][]byte, error) {
		if p.stopped.Len() > 0 {
			if why, found := p.stopped.Get(r.Digest()); found {
				return nil, why.(Stopped)
			}
		}
		objects, err := p.render(ctx, r)
		if why, found := errors.AsType[Stopped](err); found {
			p.stopped.Set(r.Digest(), why, stoppedFor)
		}
		return objects, err
	}
}

// Digest is the same for two requests only if they are.
func (r Request) Digest() [sha256.Size]byte {
	text, _ := json.Marshal(r) // it has only strings and bytes, and its keys come out sorted
	return sha256.Sum256(text)
}

// render first tries with a quarter of the memory, which is enough for most. So the
// children together stay below twice the limit, and a large render holds up no small one.
func (p *Pool) render(ctx context.Context, r Request) ([][]byte, error) {
	objects, err := p.call(ctx, call{r, p.limits.Memory / 4})
	if !errors.Is(err, errOutOfMemory) {
		return objects, err
	}
	select {
	case p.large <- struct{}{}:
		defer func() { <-p.large }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	r.Alone = true
	if objects, err = p.call(ctx, call{r, p.limits.Memory}); errors.Is(err, errOutOfMemory) {
		err = Stopped(fmt.Sprintf("needed more than %d MiB of memory", p.limits.Memory>>20))
	}
	return objects, err
}

func (p *Pool) call(ctx context.Context, c call) ([][]byte, error) {
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, p.limits.Time, Stopped(fmt.Sprintf("did not finish within %s", p.limits.Time)))
	defer cancel()
	idle := p.idle
	if c.Alone {
		idle = nil
	}
	select {
	case child := <-idle:
		// Something else may have ended a child while it was idle, so only a new one's crash counts.
		if objects, err := child.call(ctx, c, idle); !errors.Is(err, errCrashed) {
			return objects, err
		}
	default:
	}
	child, err := start()
	if err != nil {
		return nil, fmt.Errorf("starting a process to render in: %w", err)
	}
	return child.call(ctx, c, idle)
}
