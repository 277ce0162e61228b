package gitops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"backflow.dev/backflow/test/cluster"
)

// daemons are the processes of one product, and the folder that they work in.
type daemons struct {
	bin, dir string

	mu   sync.Mutex
	runs []run // in the order of their starts, the ended ones too
}

type run struct {
	daemon  cluster.Daemon
	process *cluster.Process
}

func newDaemons(ctx context.Context, c *cluster.Cluster, log io.Writer, tools ...Tool) (*daemons, error) {
	if err := Install(ctx, log, tools...); err != nil {
		return nil, err
	}
	bin, err := BinDir()
	if err != nil {
		return nil, err
	}
	dir, err := c.TempDir("gitops")
	if err != nil {
		return nil, err
	}
	return &daemons{bin: bin, dir: dir}, nil
}

func (d *daemons) path(tool Tool) string { return filepath.Join(d.bin, string(tool)) }

// start runs a daemon in the folder. Of the user's environment it sees only
// PATH, so that no setting can point it at another cluster or through a proxy.
func (d *daemons) start(ctx context.Context, daemon cluster.Daemon) error {
	path := strings.Join([]string{d.dir, d.bin, os.Getenv("PATH")}, string(os.PathListSeparator))
	// Both products parse Kubernetes' whole schema again and again, which is mostly garbage to collect.
	daemon.Env = append([]string{"PATH=" + path, "HOME=" + d.dir, "TMPDIR=" + d.dir, "GOGC=400"}, daemon.Env...)
	daemon.Dir = d.dir
	return d.launch(ctx, daemon)
}

// listen starts a daemon on a free loopback address, and returns that.
func (d *daemons) listen(ctx context.Context, at func(address string) cluster.Daemon) (address string, err error) {
	// Another program can take a port between our choosing it and its use.
	for range 3 {
		var free []string
		if free, err = cluster.FreeAddresses(1); err != nil {
			return "", err
		}
		address = free[0]
		err = d.start(ctx, at(address))
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), "address already in use") {
			break
		}
	}
	return address, err
}

func (d *daemons) launch(ctx context.Context, daemon cluster.Daemon) error {
	process, err := cluster.StartDaemon(ctx, daemon)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.runs = append(d.runs, run{daemon, process})
	return nil
}

func (d *daemons) history() []run {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.runs)
}

// restart kills the named daemons, then starts them in order as they were.
func (d *daemons) restart(ctx context.Context, names ...string) error {
	killed := map[string]cluster.Daemon{}
	for _, run := range d.history() {
		if slices.Contains(names, run.daemon.Name) {
			run.process.Kill()
			killed[run.daemon.Name] = run.daemon
		}
	}
	for _, name := range names {
		if err := d.launch(ctx, killed[name]); err != nil {
			return err
		}
	}
	return nil
}

// stop kills them all, and reports those that had failed by themselves.
func (d *daemons) stop() error {
	var errs []error
	for _, run := range slices.Backward(d.history()) {
		errs = append(errs, run.process.Stop())
	}
	return errors.Join(errs...)
}

func (d *daemons) log() string {
	var text strings.Builder
	for _, run := range d.history() {
		fmt.Fprintf(&text, "== %s, process %d\n%s", run.daemon.Name, run.process.PID(), run.process.Logs())
	}
	return text.String()
}
