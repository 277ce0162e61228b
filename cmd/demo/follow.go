package main

import (
	"context"
	"errors"
)

// stay prints commits until the user interrupts.
func (d *demo) stay(ctx context.Context) error {
	d.screen.heading("Your turn. In another terminal:")
	d.screen.say("export KUBECONFIG=%s", d.cluster.Kubeconfig)
	d.screen.say("kubectl -n %s set image deployment/web web=example.org/shop/web:1.5.0", namespace)
	d.screen.say("%s status -n %s", d.binary, namespace)
	d.screen.say("git clone %s", d.repo.URL)
	d.screen.say("\nNew commits appear here. Ctrl-C stops everything and removes it.")
	var err error
	for err == nil {
		err = d.showNextCommits(ctx)
	}
	if ctx.Err() != nil {
		err = nil
	}
	return err
}

// showNextCommits waits for the branch to move, and prints what is new.
func (d *demo) showNextCommits(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-d.operator.Done():
			return errors.New("the operator has exited")
		case <-d.pushed:
		}
		head, err := d.repo.Head(branch)
		if err != nil {
			return err
		}
		if head != d.shown && head != "" {
			return d.show(head)
		}
	}
}

func (d *demo) show(head string) error {
	color := "--color=never"
	if d.screen.color {
		color = "--color=always"
	}
	log, err := d.repo.Git("log", "--reverse", "--patch", "--abbrev-commit", "--no-decorate", color, d.shown+".."+head)
	if err != nil {
		return err
	}
	d.screen.say("\n%s", log)
	d.shown = head
	return nil
}
