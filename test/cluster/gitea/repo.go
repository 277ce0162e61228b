package gitea

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Main is the protected branch of every repository.
const Main = "main"

// Repo is a public repository. It is safe for concurrent use.
type Repo struct {
	// URL is the one to clone. Reading needs no credentials.
	URL string
	// Path is the repository's in the API, for [Server.Call].
	Path string

	server *Server
	dir    string
}

// NewRepo makes a repository whose Main has one commit with the files, or with a README if there are none.
func (s *Server) NewRepo(files map[string]string) (*Repo, error) {
	name := fmt.Sprint("repo", s.repos.Add(1))
	full := "/" + Org + "/" + name
	r := &Repo{URL: s.URL + full + ".git", Path: "/repos" + full, server: s, dir: filepath.Join(s.dir, "repos", Org, name+".git")}
	if err := s.Call(Admin, http.MethodPost, "/orgs/"+Org+"/repos", object{"name": name}, nil); err != nil {
		return nil, err
	}
	if len(files) == 0 {
		files = map[string]string{"README.md": name + "\n"}
	}
	if _, err := r.commit(Admin, object{"branch": Main, "message": "Start"}, files, nil); err != nil {
		return nil, err
	}
	return r, r.call(Admin, http.MethodPost, "/branch_protections", object{
		"rule_name": Main, "enable_push": true, "enable_push_whitelist": true, "push_whitelist_usernames": []string{Admin},
	}, nil)
}

// RequireApproval has pull requests into Main wait for [Repo.Approve].
func (r *Repo) RequireApproval() error {
	return r.call(Admin, http.MethodPatch, "/branch_protections/"+Main, object{"required_approvals": 1}, nil)
}

// Commit writes files and removes paths on a branch, and returns the commit's hash.
// A missing branch starts from Main. The author is Admin on Main, and Person elsewhere.
func (r *Repo) Commit(branch, message string, files map[string]string, remove ...string) (string, error) {
	user, body := Person, object{"branch": branch, "message": message}
	switch head, err := r.Head(branch); {
	case err != nil:
		return "", err
	case branch == Main:
		user = Admin
	case head == "":
		body["branch"], body["new_branch"] = Main, branch
	}
	return r.commit(user, body, files, remove)
}

func (r *Repo) commit(user string, body object, files map[string]string, remove []string) (string, error) {
	var changes []object
	for _, path := range remove {
		blob, err := r.Git("rev-parse", fmt.Sprintf("refs/heads/%s:%s", body["branch"], path))
		if err != nil {
			return "", err
		}
		changes = append(changes, object{"operation": "delete", "path": path, "sha": blob})
	}
	for path, content := range files {
		changes = append(changes, object{"operation": "upload", "path": path, "content": []byte(content)})
	}
	body["files"] = changes
	var answer struct{ Commit struct{ SHA string } }
	err := r.call(user, http.MethodPost, "/contents", body, &answer)
	return answer.Commit.SHA, err
}

// DropCommit takes the last commit off a branch, by a forced push as Person.
func (r *Repo) DropCommit(branch string) error {
	remote := strings.Replace(r.URL, "://", "://"+Person+":"+r.server.Password+"@", 1)
	_, err := r.Git("push", "--no-verify", "--force", remote, "refs/heads/"+branch+"~:refs/heads/"+branch)
	return err
}

// DeleteBranch deletes a branch as Person.
func (r *Repo) DeleteBranch(branch string) error {
	return r.call(Person, http.MethodDelete, "/branches/"+branch, nil, nil)
}

// Git runs git in the server's own copy, so it is only for reading. It returns the output without the final newline.
func (r *Repo) Git(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stderr = r.dir, &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// Head returns the commit that a branch points at, or "" if it is missing.
func (r *Repo) Head(branch string) (string, error) {
	out, err := r.Git("rev-parse", "--quiet", "--verify", "refs/heads/"+branch)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return out, err
}

// Files returns the content of every regular file on a branch, by path.
func (r *Repo) Files(branch string) (map[string]string, error) {
	out, err := r.Git("archive", "refs/heads/"+branch)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for archive := tar.NewReader(strings.NewReader(out)); ; {
		switch header, err := archive.Next(); {
		case errors.Is(err, io.EOF):
			return files, nil
		case err != nil:
			return nil, err
		case header.Typeflag == tar.TypeReg:
			content, _ := io.ReadAll(archive) // Next repeats its error
			files[header.Name] = string(content)
		}
	}
}

// Commit is an entry of a branch's log. Author is a name, and Message has no final newline.
type Commit struct{ Hash, Author, Email, Message string }

// Log returns the commits of a branch, the newest first.
func (r *Repo) Log(branch string) (log []Commit, _ error) {
	out, err := r.Git("log", "-z", "--topo-order", "--format=%H%n%an%n%ae%n%B", "refs/heads/"+branch)
	for entry := range strings.SplitSeq(out, "\x00") {
		if f := strings.SplitN(entry, "\n", 4); len(f) == 4 {
			log = append(log, Commit{f[0], f[1], f[2], strings.TrimRight(f[3], "\n")})
		}
	}
	return log, err
}

func (r *Repo) call(user, method, path string, body, answer any) error {
	return r.server.Call(user, method, r.Path+path, body, answer)
}
