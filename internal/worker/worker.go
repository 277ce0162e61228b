package worker

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/metrics"
	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/watch"
)

const (
	// queueLimit is reached only if the loop falls behind its streams.
	queueLimit = 64 << 20
	// drainDelay is how long a worker that is told to stop still listens, for the
	// edits that the API server has accepted and not yet delivered.
	drainDelay = 200 * time.Millisecond
	// ShutdownGrace is how long a worker may then take to push.
	ShutdownGrace = 20 * time.Second
)

// exit is why a worker stops.
type exit int

const (
	// exitProcess leaves what cannot be pushed to the next process.
	exitProcess exit = iota
	// exitForGood counts it as dropped.
	exitForGood
)

// worker belongs to the goroutine in run. Others reach it through do and stop.
type worker struct {
	options Options
	log     logr.Logger
	metrics metrics.Branch
	peers   *peers
	pace    *pace
	// reading is that of its present remote, among the readings of all workers.
	readings *readings
	reading  *reading

	calls   chan func()
	results chan model.Input
	queue   *watch.Queue
	// stopping is closed once exit is set.
	stopping chan struct{}
	exit     exit
	done     chan struct{}
	// ctx ends the effects that run off the loop.
	ctx context.Context

	branch Branch
	// headIsElsewhere is set if the last fetch found that the remote's default is another branch.
	headIsElsewhere bool
	// links are those of the last fetch, and nil before the first. They are replaced, and never changed.
	links kustomize.Links

	machine   *mirror.Machine
	targets   map[model.TargetID]*target
	followers map[object.Applier]*follower
	saves     map[model.SaveID]func(*model.Saved)
	writer    *writer
	journals  *journalSaver
	status    statusFeed
	// expected targets name an applier, and may not have been set yet.
	expected []model.TargetID
	// stepped is signalled after each input.
	stepped chan struct{}
	// rereads is a semaphore that bounds how many followers read at once.
	rereads chan struct{}
}

func newWorker(options Options, peers *peers, pace *pace, readings *readings, name types.NamespacedName) *worker {
	log := options.Log.WithValues("branch", name.String())
	return &worker{
		options: options, peers: peers, pace: pace, readings: readings, reading: &reading{}, log: log, metrics: options.Metrics.Branch(name),
		calls: make(chan func()), results: make(chan model.Input), queue: watch.NewQueue(queueLimit),
		stopping: make(chan struct{}), done: make(chan struct{}), stepped: make(chan struct{}, 1), rereads: make(chan struct{}, maxRereads),
		branch: Branch{Name: name}, machine: mirror.New(model.Settings{Paused: true}),
		targets: map[model.TargetID]*target{}, followers: map[object.Applier]*follower{},
		saves: map[model.SaveID]func(*model.Saved){}, journals: newJournalSaver(options, log),
	}
}

// do runs f on the loop, which never waits for I/O.
func (w *worker) do(f func()) error { return w.doWithin(context.Background(), f) }

// doWithin is do for a caller that cannot wait long for its turn.
func (w *worker) doWithin(ctx context.Context, f func()) error {
	finished := make(chan struct{})
	select {
	case w.calls <- func() { defer close(finished); f() }:
		<-finished
		return nil
	case <-w.done:
		return context.Canceled
	case <-ctx.Done():
		return ctx.Err()
	}
}

// stop does not wait. Calls must not be concurrent, and only the first counts.
func (w *worker) stop(why exit) {
	if !w.isStopping() {
		w.exit = why
		close(w.stopping)
	}
}

func (w *worker) isStopping() bool {
	select {
	case <-w.stopping:
		return true
	default:
		return false
	}
}

func (w *worker) run() {
	defer close(w.done)
	ctx, cancel := context.WithCancel(w.options.Mandate)
	defer cancel()
	w.ctx = ctx
	go w.journals.run(ctx)

	w.loop(w.stopping)
	w.loopFor(drainDelay)
	w.drainQueue()
	w.step(model.Shutdown{})
	w.loopFor(ShutdownGrace)

	if ctx.Err() == nil && w.exit == exitForGood {
		w.step(model.Abandon{})
		w.metrics.RetainedBytes.Set(0)
	}
	for id, t := range w.targets {
		w.tellDrops(t)
		w.hideFromWebhooks(t)
		if status, _ := w.machine.Target(id); status.Held+status.Unpushed > 0 {
			t.log.Info("Stopping with edits that are not pushed; the next start takes them up", "edits", status.Held+status.Unpushed)
		}
		for _, sub := range t.subscriptions {
			sub.Close()
		}
	}
	for _, ended := range w.saves {
		ended(nil)
	}
	for _, f := range w.followers {
		w.countHold(f, "")
	}
	w.journals.flush(ctx)
}

// loop serves inputs until a channel closes, the mandate ends, or a shutdown has drained.
func (w *worker) loop(until <-chan struct{}) {
	for !w.machine.Drained() {
		select {
		case <-w.queue.Ready():
			w.drainQueue()
		case in := <-w.results:
			w.reportResult(in)
			w.reportGap(in)
			w.step(in)
		case call := <-w.calls:
			w.drainQueue() // what was seen under the old configuration goes first
			call()
		case <-at(w.machine.Deadline()):
			w.step(model.Tick{})
		case <-at(w.status.dueAt()):
			w.publishStatus()
		case <-w.journals.changed:
			w.status.touch()
		case <-until:
			return
		case <-w.ctx.Done():
			return
		}
	}
}

func (w *worker) loopFor(d time.Duration) {
	ctx, cancel := context.WithTimeout(w.ctx, d)
	defer cancel()
	w.loop(ctx.Done())
}

// at never fires for the zero time.
func at(t time.Time) <-chan time.Time {
	if t.IsZero() {
		return nil
	}
	return time.After(time.Until(t))
}

// deliver hands the result of an effect to the loop.
func (w *worker) deliver(ctx context.Context, in model.Input) {
	select {
	case w.results <- in:
	case <-ctx.Done():
	}
}

func (w *worker) drainQueue() {
	for _, in := range w.takeInputs() {
		switch in := in.(type) {
		case model.Managed:
			if t := w.targets[in.Target]; t != nil {
				t.noteRival(in.Collection, in.Object, in.Live)
				w.status.touch()
			}
			continue
		case model.Listed:
			if t := w.targets[in.Target]; t != nil {
				t.listRivals(in)
			}
		}
		if edited, isEdit := in.(model.Edited); isEdit && w.targets[edited.Target] != nil {
			t := w.targets[edited.Target]
			edited.Actor = actor.Of(t.Folder.Applier, t.accounts.Of(t.Editors, edited.Edit), edited.Edit)
			w.reportRewrites(t, edited)
			in = edited
		}
		w.reportGap(in)
		w.step(in)
	}
}

func (w *worker) step(in model.Input) {
	for _, effect := range w.machine.Step(time.Now(), in) {
		w.perform(effect)
	}
	w.status.touch()
	signal(w.stepped)
}

// answerOf is a step that returns the machine's answer, or the zero one, and performs the other effects.
func answerOf[Answer model.Effect](w *worker, in model.Input) (answer Answer) {
	for _, effect := range w.machine.Step(time.Now(), in) {
		if given, isAnswer := effect.(Answer); isAnswer {
			answer = given
		} else {
			w.perform(effect)
		}
	}
	w.status.touch()
	return answer
}

func (w *worker) perform(effect model.Effect) {
	switch e := effect.(type) {
	case model.Watch:
		t := w.targets[e.Target]
		c, _ := t.collection(e.Collection)
		t.subscriptions[e.Collection] = t.Cluster.Subscribe(e, c.Scope, w.filter(t, c), w.queue)
	case model.Unwatch:
		w.subscription(e.Source).Close()
		delete(w.targets[e.Target].subscriptions, e.Collection)
		delete(w.targets[e.Target].rivals.live, e.Collection)
	case model.TakeSnapshot:
		w.subscription(e.Source).TakeSnapshot(e.Generation)
	case model.Confirm:
		sub := w.subscription(e.Source)
		go func() { w.deliver(w.ctx, sub.Confirm(w.ctx, e)) }()
	case model.Fetch:
		w.writer.jobs <- w.job(&e, nil)
	case model.Publish:
		w.writer.jobs <- w.job(nil, &e)
	case model.ReadVersion:
		sub := w.subscription(e.Source)
		go func() { w.deliver(w.ctx, sub.ReadVersion(w.ctx, e)) }()
	case model.SaveJournal:
		w.targets[e.Target].journal = e.Journal
		w.saveJournal(w.targets[e.Target])
	case model.Waiting:
		w.reportWaiting(e)
	case model.Dropped:
		w.countDrop(e)
	case model.Committed:
		w.reportCommit(e)
	case model.Reviewed:
		w.reportReview(e)
	case model.Applied:
		for _, wait := range e.Waits {
			w.targets[e.Target].metrics.AppliedLatency.Observe(wait.Seconds())
		}
	case model.Retired:
		w.reportLeft(w.targets[e.Target], e.Left)
		w.hideFromWebhooks(w.targets[e.Target])
		delete(w.targets, e.Target)
	case model.Saved:
		w.saves[e.ID](&e)
		delete(w.saves, e.ID)
	case model.Follow:
		w.follow(e.Applier)
	case model.Unfollow:
		w.followers[e.Applier].stop()
		delete(w.followers, e.Applier)
	case model.Ask:
		w.ask(e)
	case model.AskRelease:
		w.askRelease(e)
	case model.Inspect:
		w.inspect(e)
	case model.Held:
		w.reportHold(e)
	case model.NotMirrored:
		w.reportUnmirrored(e)
	case model.Withheld:
		w.reportWithheld(e)
	}
}

func (w *worker) subscription(s model.Source) *watch.Subscription {
	return w.targets[s.Target].subscriptions[s.Collection]
}
