package actor

import (
	"path"
	"slices"
	"strings"
	"sync"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	serviceAccount = "system:serviceaccount:"
	// maxToolUsers bounds the accounts that are remembered.
	maxToolUsers = 1024
)

// Accounts says what kind of user made an edit. The zero value is ready for use, also concurrently.
type Accounts struct {
	mu sync.Mutex
	// toolUsers have been seen to use a person's tool. A deletion, or the removal of a field, names no tool.
	toolUsers map[string]bool
}

// Of returns [model.Person], [model.Controller] or [model.Stranger], and [model.Unknown] for an edit with no user name.
func (a *Accounts) Of(editors []string, e object.Edit) model.Actor {
	a.mu.Lock()
	defer a.mu.Unlock()
	user := e.Author.User
	namespace, name, _ := strings.Cut(strings.TrimPrefix(user, serviceAccount), ":")
	switch {
	case user == "":
		return model.Unknown
	case !strings.HasPrefix(user, serviceAccount):
		return ofUser(user)
	case IsEditor(editors, user), endsInAny(name, "argocd-server", "kubernetes-dashboard", "headlamp"):
		return model.Person
	case isWellKnown(name):
		return model.Controller
	case IsPersonsTool(e.Manager):
		if a.toolUsers == nil || len(a.toolUsers) >= maxToolUsers {
			a.toolUsers = map[string]bool{}
		}
		a.toolUsers[user] = true
		return model.Person
	case e.Manager == "" && a.toolUsers[user]:
		return model.Person
	case namespace == "kube-system" && endsInAny(name, "-controller", "garbage-collector", "-binder"), strings.HasPrefix(namespace, "openshift-"):
		return model.Controller
	}
	return model.Stranger
}

// ofUser is for one that is no service account.
func ofUser(user string) model.Actor {
	switch {
	case user == "system:anonymous":
		return model.Stranger
	case user != "system:admin" && strings.HasPrefix(user, "system:"), strings.HasPrefix(user, "eks:"), user == "aksService":
		return model.Controller
	}
	return model.Person
}

// IsEditor reports whether a user is a service account that one of some patterns names.
func IsEditor(editors []string, user string) bool {
	account, found := strings.CutPrefix(user, serviceAccount)
	return found && slices.ContainsFunc(editors, func(pattern string) bool {
		matches, _ := path.Match(pattern, strings.Replace(account, ":", "/", 1)) // the API admits no bad pattern
		return matches
	})
}

// isWellKnown goes by the end of a service account's name, since a chart may put its release's name in front.
func isWellKnown(name string) bool {
	return endsInAny(name,
		"kustomize-controller", "helm-controller", "source-controller", "argocd-application-controller", "argocd-applicationset-controller",
		"argo-rollouts", "flagger", "reloader", "keda-operator", "horizontal-pod-autoscaler", "cluster-autoscaler",
		"cert-manager", "cert-manager-cainjector", "istiod", "external-secrets", "sealed-secrets", "sealed-secrets-controller")
}

// IsPersonsTool goes by a field manager. Browsers name none, and so get that of their user agent.
func IsPersonsTool(manager string) bool {
	manager = strings.ToLower(manager)
	return strings.HasPrefix(manager, "kubectl") || slices.Contains([]string{
		"oc", "flux", "flux-client-side-apply", "argocd-server", "k9s", "dashboard", "dashboard-api", "headlamp", "headlamp-server", "mozilla",
	}, manager)
}

func endsInAny(name string, endings ...string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}
