package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/cli/export"
	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/folder"
)

// localPlan is what export would do to a directory.
type localPlan struct {
	export.Result
	files *localdir.Dir
	// dir is the directory as the user spelled it, and path its name in files.
	dir, path string
}

// withPlan plans an export into dir, and passes the plan to use unless the
// folder has diverged. It then reports all that the plan leaves out.
func (f *exportFlags) withPlan(ctx context.Context, dir string, stderr io.Writer, use func(localPlan) error) error {
	p := localPlan{dir: dir}
	root, path, err := localdir.Locate(dir)
	if err != nil {
		return err
	}
	if p.files, err = localdir.Open(root); err != nil {
		return err
	}
	defer p.files.Close()
	p.path = path
	if p.Result, err = f.plan(ctx, p, stderr); ctx.Err() != nil {
		return errors.New("interrupted; no file was changed")
	} else if err != nil {
		return errors.New(inFlagTerms(err.Error()))
	}
	if len(p.Diverged) == 0 {
		err = use(p)
	}
	return errors.Join(err, p.reportOmissions(stderr))
}

func (f *exportFlags) plan(ctx context.Context, p localPlan, stderr io.Writer) (export.Result, error) {
	request, err := f.request()
	if err != nil {
		return export.Result{}, err
	}
	renders, err := f.render.pool()
	if err != nil {
		return export.Result{}, err
	}
	request.Folder.Renderer, request.Folder.Fetcher, request.Folder.Releases = renders.Renderer(ctx), f.render.fetcher(ctx), releasesIn(p.files)
	config, namespace, err := f.kube.cluster()
	if err != nil {
		return export.Result{}, err
	}
	if request.Folder.Path, err = folder.CleanPath(p.path); err != nil {
		return export.Result{}, err
	}
	progress := startProgress(stderr)
	request.Folder.Namespace, request.Progress = namespace, progress.set
	result, err := export.Plan(ctx, config, p.files, request)
	progress.stop()
	// With nothing to compare, a forgotten -n would pass for a folder that is up to date.
	if err == nil && result.Live == 0 && namespace != "" {
		fmt.Fprintf(stderr, "the namespace %s has no such object to export; check -n, --context and --selector\n", namespace)
	}
	return result, err
}

// display spells a file's name so that it works from the user's directory.
func (p localPlan) display(name string) string {
	relative, err := filepath.Rel(p.path, name)
	if err != nil {
		return name
	}
	return filepath.ToSlash(filepath.Join(p.dir, relative))
}

// reportOmissions returns an error if the plan falls short of what was asked.
func (p localPlan) reportOmissions(stderr io.Writer) error {
	for _, problem := range slices.Concat(p.Diverged, p.Unrendered, p.Refused, p.Withheld) {
		if problem.File != "" {
			problem.File = p.display(problem.File)
		}
		problem.Reason = inFlagTerms(problem.Reason)
		fmt.Fprintln(stderr, problem)
	}
	if len(p.Diverged) > 0 {
		return errors.New("the folder cannot account for what is live; no file was changed")
	}
	if n := len(p.Retained); n == 1 {
		fmt.Fprintf(stderr, "%s is not in the cluster; --prune removes its document\n", p.Retained[0])
	} else if n > 1 {
		fmt.Fprintf(stderr, "%s and %d more are not in the cluster; --prune removes their documents\n", p.Retained[0], n-1)
	}
	p.reportElsewhere(stderr)
	var errs []error
	for _, err := range p.Unpruned {
		errs = append(errs, errors.New(inFlagTerms(err.Error())))
	}
	if len(p.Refused) > 0 {
		errs = append(errs, fmt.Errorf("refused %s", countOf(len(p.Refused), "object")))
	}
	if n := len(p.Withheld); n > 0 {
		id := p.Withheld[0].Object
		errs = append(errs, fmt.Errorf("left out what looks like a credential in %s; move it into a Secret, or if it may be published, add --allow-credentials %s/%s",
			countOf(n, "object"), strings.ToLower(id.Kind), id.Name))
	}
	return errors.Join(errs...)
}

// reportElsewhere names each edited object that belongs elsewhere, and sums up the others.
func (p localPlan) reportElsewhere(stderr io.Writer) {
	var untouched []export.Elsewhere
	for _, o := range p.Elsewhere {
		if o.Edited {
			fmt.Fprintf(stderr, "NotMirrored: %s was edited, but %s manages it; make the change where its manifest is\n", o.ID, o.Keeper)
		} else {
			untouched = append(untouched, o)
		}
	}
	if n := len(untouched); n == 1 {
		fmt.Fprintf(stderr, "%s is left out, since %s manages it\n", untouched[0].ID, untouched[0].Keeper)
	} else if n > 1 {
		fmt.Fprintf(stderr, "%s and %d more are left out, since %s or others manage them\n", untouched[0].ID, n-1, untouched[0].Keeper)
	}
}

func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
