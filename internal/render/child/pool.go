package child

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"backflow.dev/backflow/internal/memory"
)

const (
	// maxChildren is how many renders run at once. Others wait for their turn.
	maxChildren = 4
	// A large render has largeShares of the memory, and one small render may run beside it.
	largeShares = 4
	allShares   = largeShares + 1
	// LeastMemory is enough for a child to start and to build a small folder.
	LeastMemory = 64 << 20
	// stoppedFor is how long a request that was stopped is refused without another try.
	stoppedFor = 10 * time.Minute
)

// Limits bound renders. Sizes are in bytes.
type Limits struct {
	// Time and Memory are for one render.
	Time   time.Duration
	Memory int64
	// Total, if set, is for this process and its children together. They get less than Memory where it leaves less.
	Total int64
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
	// Every child has one of the turns, and so has the idle one. Only the render that has large may take more than one share.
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

// share is the memory of a small render. The children together never have more than five of these.
func (p *Pool) share() int64 {
	share := p.limits.Memory / largeShares
	if total := p.limits.Total; total > 0 {
		// A sixteenth is for the program's code, and for what a child takes before it is stopped.
		left := total - total/16 - memory.Held()
		share = min(share, max(left/allShares, LeastMemory/largeShares))
	}
	return share
}

// render first tries with one share, which is enough for most. A large render leaves one turn, so that it holds up no small one.
func (p *Pool) render(ctx context.Context, r Request) ([][]byte, error) {
	objects, err := p.call(ctx, r, 1)
	if !errors.Is(err, errOutOfMemory) {
		return objects, err
	}
	select {
	case p.large <- struct{}{}:
		defer func() { <-p.large }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// With the one that call takes, these are all turns but one.
	for range maxChildren - 2 {
		if _, err := p.takeTurn(ctx, true); err != nil {
			return nil, err
		}
		defer func() { <-p.turns }()
	}
	r.Alone = true
	return p.call(ctx, r, largeShares)
}

// takeTurn returns the idle child if the turn was that one's. For a render that must be alone, it ends that child.
func (p *Pool) takeTurn(ctx context.Context, alone bool) (*process, error) {
	idle, free := p.idle, p.turns
	if alone {
		idle = nil
	} else {
		free = nil
	}
	select {
	case child := <-idle:
		return child, nil
	case free <- struct{}{}:
		return nil, nil
	default:
	}
	select {
	case child := <-p.idle:
		if !alone {
			return child, nil
		}
		child.kill()
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return nil, nil
}

func (p *Pool) call(ctx context.Context, r Request, shares int64) ([][]byte, error) {
	child, err := p.takeTurn(ctx, r.Alone)
	if err != nil {
		return nil, err
	}
	c := call{r, shares * p.share()}
	child, a, err := p.callIn(ctx, child, c)
	p.endTurn(child, err == nil && !r.Alone)
	switch {
	case errors.Is(err, errOutOfMemory) && shares == largeShares:
		return nil, p.outOfMemory(c.Memory)
	case err == nil && a.Error != "":
		return nil, Failure(a.Error)
	}
	return a.Objects, err
}

// callIn starts a child if it is given none, and returns the one that it used.
func (p *Pool) callIn(ctx context.Context, child *process, c call) (*process, answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.limits.Time, Stopped(fmt.Sprintf("did not finish within %s", p.limits.Time)))
	defer cancel()
	if child != nil {
		// Something else may have ended a child while it was idle, so only a new one's crash counts.
		if a, err := child.call(ctx, c); !errors.Is(err, errCrashed) {
			return child, a, err
		}
	}
	child, err := start()
	if err != nil {
		return nil, answer{}, fmt.Errorf("starting a process to render in: %w", err)
	}
	a, err := child.call(ctx, c)
	return child, a, err
}

// endTurn leaves the turn with a child that becomes the idle one, since that keeps its memory.
func (p *Pool) endTurn(child *process, reusable bool) {
	if reusable {
		select {
		case p.idle <- child:
			return
		default:
		}
	}
	if child != nil {
		child.kill()
	}
	<-p.turns
}

func (p *Pool) outOfMemory(had int64) Stopped {
	why := fmt.Sprintf("needed more than %d MiB of memory", had>>20)
	if had < p.limits.Memory/largeShares*largeShares {
		why += ", which is all that Backflow's memory limit leaves"
	}
	return Stopped(why)
}
