package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"backflow.dev/backflow/internal/cli/check"
	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/folder"
)

func newCheckCommand() *cobra.Command {
	var (
		namespace string
		strict    bool
		render    renderFlags
	)
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "Show what a folder renders, and where edits would be written",
		Long: `Show what a folder renders, where an edit of each field would be written, and
which edits would be refused. For a Helm chart, it names the value that sets each
field. No cluster is needed, and nothing is written.

It names the place that is tried first for an edit of that field alone. Paths are
relative to the repository's root. -o json lists every field, under objects,
beside refusals and errors.

An error is a folder that does not build, a file that is no valid manifest, a
mistyped kind, or an object that is defined twice.

The exit code is 0 if the folder has no errors, 1 if it has, and 2 if it could
not be checked.`,
		Example: "  backflow check apps/shop/overlays/prod",
		Args:    func(cmd *cobra.Command, args []string) error { return trouble(oneDirectory(cmd, args)) },
	}
	cmd.SetFlagErrorFunc(flagTrouble)
	output := addOutputFlag(cmd)
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the namespace of the documents that name none")
	cmd.Flags().BoolVar(&strict, "strict", false, "also exit with 1 if any edit would be refused")
	render.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		write := check.Report.WriteTable
		if *output == outputJSON {
			write = check.Report.WriteJSON
		}
		renders, err := render.pool()
		if err != nil {
			return trouble(err)
		}
		found, err := checkDirectory(args[0], folder.Config{Namespace: namespace, Renderer: renders.Renderer(cmd.Context()), Fetcher: render.fetcher(cmd.Context())})
		if err == nil {
			err = write(found, cmd.OutOrStdout())
		}
		if err == nil && (len(found.Errors) > 0 || strict && len(found.Refusals) > 0) {
			return exitError{code: exitBadNews}
		}
		return trouble(err)
	}
	return cmd
}

func checkDirectory(dir string, config folder.Config) (_ check.Report, err error) {
	if info, err := os.Stat(dir); err != nil {
		return check.Report{}, err
	} else if !info.IsDir() {
		return check.Report{}, fmt.Errorf("%s is not a directory; name the folder that holds it", dir)
	}
	root, name, err := localdir.Locate(dir)
	if err != nil {
		return check.Report{}, err
	}
	files, err := localdir.Open(root)
	if err != nil {
		return check.Report{}, err
	}
	defer func() { err = errors.Join(err, files.Close()) }()
	config.Path, config.Releases = name, releasesIn(files)
	return check.Run(files, config)
}
