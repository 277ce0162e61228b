package scenario

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Path is where [Target] puts a new object of a resource.
func (s *Scenario) Path(resource, name string) string {
	return fmt.Sprintf("apps/shop/%s/%s/%s.yaml", s.Namespace, resource, name)
}

// Files returns the files of the branch main.
func (s *Scenario) Files() map[string]string {
	s.T.Helper()
	files, err := s.Repo.Files("main")
	s.Must(err)
	return files
}

// Head returns the commit of the branch main, or "" if there is none.
func (s *Scenario) Head() string {
	s.T.Helper()
	head, err := s.Repo.Head("main")
	s.Must(err)
	return head
}

// RunGit runs git in the repository.
func (s *Scenario) RunGit(args ...string) string {
	s.T.Helper()
	out, err := s.Repo.Git(args...)
	s.Must(err)
	return out
}

// Subjects returns those of the commits on main after since, oldest first. An
// empty since means all.
func (s *Scenario) Subjects(since string) []string {
	s.T.Helper()
	span := "main"
	if since != "" {
		span = since + "..main"
	}
	return strings.FieldsFunc(s.RunGit("log", "--reverse", "--format=%s", span), func(r rune) bool { return r == '\n' })
}

// ChangedLines returns the lines that main removes and adds since a commit, with their signs.
func (s *Scenario) ChangedLines(since string) []string {
	s.T.Helper()
	var lines []string
	for line := range strings.SplitSeq(s.RunGit("diff", "--unified=0", "--output-indicator-old=<", "--output-indicator-new=>", since, "main"), "\n") {
		if rest, removed := strings.CutPrefix(line, "<"); removed {
			lines = append(lines, "-"+rest)
		} else if rest, added := strings.CutPrefix(line, ">"); added {
			lines = append(lines, "+"+rest)
		}
	}
	return lines
}

// Commit makes somebody else's commit on main, and returns its hash.
func (s *Scenario) Commit(files map[string]string, remove ...string) string {
	s.T.Helper()
	hash, err := s.Repo.Commit("main", "Edit by hand", files, remove...)
	s.Must(err)
	return hash
}

// WaitFile waits for a file on main that contains each of the words, and returns it.
func (s *Scenario) WaitFile(path string, words ...string) string {
	s.T.Helper()
	var content string
	s.Eventually(func() error {
		files := s.Files()
		var exists bool
		if content, exists = files[path]; !exists {
			return fmt.Errorf("%s is not among %q", path, slices.Sorted(maps.Keys(files)))
		}
		if !containsAll(content, words) {
			return fmt.Errorf("%s lacks some of %q:\n%s", path, words, content)
		}
		return nil
	})
	return content
}

// WaitValue waits for the document of a [Scenario.ConfigMap] to have a value.
func (s *Scenario) WaitValue(name, value string) {
	s.T.Helper()
	s.WaitFile(s.Path("configmaps", name), "value: "+value+"\n")
}

// WaitGone waits for a file not to be on main.
func (s *Scenario) WaitGone(path string) {
	s.T.Helper()
	s.Eventually(func() error {
		if _, exists := s.Files()[path]; exists {
			return fmt.Errorf("%s is still there", path)
		}
		return nil
	})
}

// FailGit has the Git server answer 503 for the repository, until the returned function is called.
func (s *Scenario) FailGit() (restore func()) {
	s.Repo.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
	})
	return func() { s.Repo.Intercept(nil) }
}
