package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
)

// outputFlag is the value of --output.
type outputFlag string

const (
	outputTable outputFlag = "table"
	outputJSON  outputFlag = "json"
)

func addOutputFlag(cmd *cobra.Command) *outputFlag {
	output := outputTable
	cmd.Flags().VarP(&output, "output", "o", "table or json")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{string(outputTable), string(outputJSON)}, cobra.ShellCompDirectiveNoFileComp))
	return &output
}

func (o *outputFlag) String() string { return string(*o) }
func (*outputFlag) Type() string     { return "format" }

func (o *outputFlag) Set(text string) error {
	if *o = outputFlag(text); *o != outputTable && *o != outputJSON {
		return errors.New("use table or json")
	}
	return nil
}

// timeoutFlag is the value of --timeout, which is always positive.
type timeoutFlag struct{ time.Duration }

func addTimeoutFlag(cmd *cobra.Command, usual time.Duration, usage string) *timeoutFlag {
	timeout := &timeoutFlag{usual}
	cmd.Flags().Var(timeout, "timeout", usage)
	return timeout
}

func (*timeoutFlag) Type() string { return "duration" }

func (t *timeoutFlag) Set(text string) (err error) {
	if t.Duration, err = time.ParseDuration(text); err != nil || t.Duration <= 0 {
		return errors.New("give a time such as 30s or 1m")
	}
	return nil
}
