package argocd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"backflow.dev/backflow/internal/applier"
)

// Verifier says which AppProject of the cluster would stop an Application from following a branch at an unsigned commit, if any.
func Verifier(ctx context.Context, client dynamic.Interface, branch applier.Branch) (string, error) {
	projects, err := applier.ListAll[project](ctx, client, resource("appprojects"))
	projects = slices.DeleteFunc(projects, func(p project) bool { return len(p.Spec.SignatureKeys)+len(p.Spec.SourceIntegrity.Git.Policies) == 0 })
	if len(projects) == 0 {
		return "", err // Applications are many, and large
	}
	apps, err := applier.ListAll[manifest](ctx, client, resource("applications"))
	for _, app := range apps {
		for _, p := range projects {
			if words := p.verifier(&app, branch); words != "" && app.project() == (types.NamespacedName{Namespace: p.Namespace, Name: p.Name}) {
				return words, nil
			}
		}
	}
	return "", err
}

// verifier is empty unless the project has an Application check the signatures of a branch.
func (p *project) verifier(app *manifest, branch applier.Branch) string {
	if !slices.ContainsFunc(app.Spec.all(), func(s source) bool { return s.fetches(branch) && p.verifies(s.RepoURL) }) {
		return ""
	}
	return fmt.Sprintf("AppProject %s/%s takes only commits with an OpenPGP signature", p.Namespace, p.Name)
}

type signaturePolicy struct {
	Repos []struct {
		URL string `json:"url"`
	} `json:"repos"`
	GPG *struct {
		Mode string `json:"mode"`
	} `json:"gpg"`
}

// verifies reports whether the commits of a repository must be signed.
func (p *project) verifies(repoURL string) bool {
	return len(p.Spec.SignatureKeys) > 0 || slices.ContainsFunc(p.Spec.SourceIntegrity.Git.Policies, func(policy signaturePolicy) bool {
		included := false
		for _, repo := range policy.Repos {
			pattern, excludes := strings.CutPrefix(repo.URL, "!")
			if globMatches(pattern, repoURL) {
				if included = true; excludes {
					return false
				}
			}
		}
		return included && policy.GPG != nil && policy.GPG.Mode != "none"
	})
}
