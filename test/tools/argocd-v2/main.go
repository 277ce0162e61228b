// Command argocd-v2 holds the parts of Argo CD 2.14 that sync an Application. As in
// Argo CD's own program, $ARGOCD_BINARY_NAME selects one.
package main

import (
	"os"
	"runtime"
	"strings"

	controller "github.com/argoproj/argo-cd/v2/cmd/argocd-application-controller/commands"
	askpass "github.com/argoproj/argo-cd/v2/cmd/argocd-git-ask-pass/commands"
	reposerver "github.com/argoproj/argo-cd/v2/cmd/argocd-repo-server/commands"
	"github.com/sirupsen/logrus"
)

func main() {
	var run func() error
	switch os.Getenv("ARGOCD_BINARY_NAME") {
	case "argocd-application-controller":
		run = runController
	case "argocd-repo-server":
		run = reposerver.NewCommand().Execute
	case "argocd-git-ask-pass":
		run = askpass.NewCommand().Execute
	default:
		logrus.Fatal("set ARGOCD_BINARY_NAME to argocd-application-controller, argocd-repo-server or argocd-git-ask-pass")
	}
	if run() != nil {
		os.Exit(1)
	}
}

// runController runs the application controller with no listener. Its metrics
// server binds every interface and has no switch, so it gets a port that cannot
// be bound, and a hook keeps that failure from ending the process.
func runController() error {
	command := controller.NewCommand()
	if err := command.Flags().Set("metrics-port", "-1"); err != nil {
		return err
	}
	logrus.AddHook(noListener{})
	return command.Execute()
}

// noListener ends the goroutine that reports the impossible port.
type noListener struct{}

func (noListener) Levels() []logrus.Level { return []logrus.Level{logrus.FatalLevel} }

func (noListener) Fire(entry *logrus.Entry) error {
	if strings.HasSuffix(entry.Message, "address -1: invalid port") {
		// The controller listens once its caches are filled, so
		// test/cluster/gitops waits for this line.
		logrus.Info("Running without a metrics listener")
		runtime.Goexit()
	}
	return nil
}
