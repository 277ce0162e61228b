package coverage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/gitrepo"
)

// filler stands for the wildcard while a pattern is read as a URL.
const filler = "any-name"

// checkURL says what is wrong with the URL of a set's repository.
func checkURL(pattern string) error {
	head, open := strings.CutSuffix(pattern, "*")
	if open {
		pattern = head + filler
	}
	url, err := gitrepo.ParseURL(pattern)
	// Otherwise the credentials would go to any host whose name begins alike.
	if err == nil && (strings.Contains(head, "*") || open && !strings.HasSuffix(url.Path(), filler)) {
		return errors.New("only its path may end in *, as in https://example.org/platform/*")
	}
	return err
}

// match returns where to push for an applier's URL, in the spelling of a pattern that names it.
func match(pattern, url string) (string, bool) {
	repository := applier.Repository(url)
	head, open := strings.CutSuffix(pattern, "*")
	if checkURL(pattern) != nil || repository == "" {
		return "", false
	} else if !open {
		return pattern, applier.Repository(pattern) == repository
	}
	// Some hosts spell a path in their own way, so its tails are tried, the shortest first.
	for i := len(repository) - 1; i > strings.IndexByte(repository, '/'); i-- {
		if filled := head + repository[i:]; applier.Repository(filled) == repository && !strings.Contains(repository[i:], "%") {
			if strings.HasSuffix(url, ".git") {
				filled += ".git"
			}
			return filled, true
		}
	}
	return "", false
}

// find returns the index of a set's first repository that names a URL, or -1, and where to push.
func find(set *v1alpha1.GitTargetSet, url string) (index int, push string) {
	index = slices.IndexFunc(set.Spec.Repositories, func(r v1alpha1.Repository) (found bool) {
		push, found = match(r.URL, url)
		return found
	})
	return index, push
}

// Names reports whether one of a set's repositories is that of a URL.
func Names(set *v1alpha1.GitTargetSet, url string) bool {
	i, _ := find(set, url)
	return i >= 0
}

func checkRepositories(set *v1alpha1.GitTargetSet) error {
	for i, r := range set.Spec.Repositories {
		if err := checkURL(r.URL); err != nil {
			return fmt.Errorf("spec.repositories[%d].url: %w", i, err)
		}
	}
	return nil
}
