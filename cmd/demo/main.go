// Command demo shows Backflow at work on a throwaway cluster and Git server.
// Run it from a checkout:
//
//	go run ./cmd/demo [--stay] [--applier flux|argocd]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	stay := flag.Bool("stay", false, "after the tour, print a kubeconfig and a clone URL and keep running until interrupted")
	applierName := flag.String("applier", "", "have flux or argocd apply the shop and correct its drift; the first build takes minutes")
	flag.Parse()
	applier, err := applierNamed(*applierName)
	if flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q; the options are --stay and --applier", flag.Arg(0))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(2)
	}
	if err := run(*stay, applier); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(stay bool, applier *applier) (err error) {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer cancel()
	// A reader that leaves early, such as head, must not prevent the clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	d := &demo{world: world{applier: applier}, screen: newScreen(os.Stdout)}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		d.screen.say("")
		err = errors.Join(err, d.screen.during("Cleaning up", d.stop))
	}()
	if err := d.start(ctx, d.screen); err != nil {
		return err
	}
	if err := d.tour(ctx); err != nil {
		return err
	}
	if stay {
		return d.stay(ctx)
	}
	d.screen.heading("To make edits of your own: go run ./cmd/demo --stay")
	return nil
}
