// Package gitea runs a real Gitea on loopback. One server can serve many tests at once, each with a repository of its own.
package gitea

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitops"
)

// Who exists on a server. Org owns all repositories, and its Team of Bot and Person may write to them.
const (
	Org    = "acme"
	Team   = "writers"
	Bot    = "bot"
	Person = "alice"
	// Admin alone may push to main.
	Admin = "root"
)

// Server is a running Gitea. It is safe for concurrent use.
type Server struct {
	// URL has no path.
	URL string
	// Token is Bot's, for Git and the API.
	Token string
	// ReadToken is Bot's too, but may neither push nor open pull requests.
	ReadToken string
	// Password is that of every user.
	Password string

	dir     string
	process *cluster.Process
	client  *http.Client
	repos   atomic.Int64
}

// config turns off all that reaches out, or that tests do not use. The queues are of the default
// type, since those in memory can lose the check of a pull request, which then never becomes mergeable.
const config = `
[server]
HTTP_ADDR = %[1]s
HTTP_PORT = %[2]s
ROOT_URL = http://%[1]s:%[2]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[repository]
ROOT = %[3]s
DEFAULT_BRANCH = main
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[git.config]
core.fsync = none
gc.auto = 0
maintenance.auto = false
[queue]
BATCH_LENGTH = 1
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
ENABLED = false
JWT_SIGNING_ALGORITHM = HS256
[actions]
ENABLED = false
[packages]
ENABLED = false
[mirror]
ENABLED = false
[cron.update_checker]
ENABLED = false
[i18n]
LANGS = en-US
NAMES = English
[log]
logger.router.MODE =
`

// Start installs Gitea if need be, which it announces on log unless that is nil.
// The context bounds the start only; call Stop.
func Start(ctx context.Context, log io.Writer) (*Server, error) {
	bin, err := gitops.BinDir()
	if err := errors.Join(err, gitops.Install(ctx, log, "gitea")); err != nil {
		return nil, err
	}
	s := &Server{Password: rand.Text(), client: &http.Client{Transport: &http.Transport{}}}
	if s.dir, err = os.MkdirTemp("", "gitea"); err != nil {
		return nil, err
	}
	daemon := cluster.Daemon{
		Name: "gitea", Path: filepath.Join(bin, "gitea"), Args: []string{"web"}, Dir: s.dir, Ready: "Starting new Web server",
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "TMPDIR=" + s.dir, "GITEA_WORK_DIR=" + s.dir, "GOGC=400"},
	}
	if err = s.listen(ctx, daemon); err == nil {
		err = s.populate(ctx, daemon)
	}
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) listen(ctx context.Context, daemon cluster.Daemon) error {
	free, err := cluster.FreeAddresses(1)
	if err != nil {
		return err
	}
	s.URL = "http://" + free[0]
	host, port, _ := net.SplitHostPort(free[0])
	path := filepath.Join(s.dir, "custom", "conf", "app.ini")
	text := fmt.Appendf([]byte("I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true"), config, host, port, filepath.Join(s.dir, "repos"))
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600)); err != nil {
		return err
	}
	if s.process, err = cluster.StartDaemon(ctx, daemon); err != nil {
		return err
	}
	// It announces the web server just before that listens.
	return await(func() (bool, error) {
		err := s.Call("", http.MethodGet, "/version", nil, nil)
		return err != nil && ctx.Err() == nil, err
	})
}

func (s *Server) populate(ctx context.Context, daemon cluster.Daemon) error {
	cmd := exec.CommandContext(ctx, daemon.Path, "admin", "user", "create", "--admin", "--username", Admin, "--password", s.Password, "--email", Admin+"@example.org")
	cmd.Env, cmd.Dir = daemon.Env, daemon.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("making Gitea's administrator: %w: %s", err, out)
	}
	var team struct{ ID int }
	err := errors.Join(
		s.Call(Admin, http.MethodPost, "/orgs", object{"username": Org}, nil),
		s.Call(Admin, http.MethodPost, "/orgs/"+Org+"/teams", object{
			"name": Team, "includes_all_repositories": true,
			"units_map": object{"repo.code": "write", "repo.issues": "write", "repo.pulls": "write"},
		}, &team),
	)
	for _, user := range []string{Bot, Person} {
		err = errors.Join(err,
			s.Call(Admin, http.MethodPost, "/admin/users", object{"username": user, "password": s.Password, "email": user + "@example.org", "must_change_password": false}, nil),
			s.Call(Admin, http.MethodPut, fmt.Sprintf("/teams/%d/members/%s", team.ID, user), nil, nil),
		)
	}
	for access, into := range map[string]*string{"write": &s.Token, "read": &s.ReadToken} {
		var token struct{ SHA1 string }
		err = errors.Join(err, s.Call(Bot, http.MethodPost, "/users/"+Bot+"/tokens", object{"name": access, "scopes": []string{access + ":repository", access + ":issue"}}, &token))
		*into = token.SHA1
	}
	return err
}

// Stop kills the server and removes its files. It reports a server that had failed by itself.
func (s *Server) Stop() (err error) {
	if s.process != nil {
		err = s.process.Stop()
	}
	// A git that it started can still be writing.
	_ = await(func() (bool, error) {
		err := os.RemoveAll(s.dir)
		return err != nil, err
	})
	return err
}

// Log returns what the server has written.
func (s *Server) Log() string { return s.process.Logs() }
