package operator_test

import (
	"net/http"
	"strings"
	"testing"

	"backflow.dev/backflow/test/cluster/gitserver"
	"backflow.dev/backflow/test/scenario"
)

// ownGit moves a scenario to a Git server of its own.
func ownGit(s *scenario.Scenario, options gitserver.Options) *gitserver.Server {
	s.T.Helper()
	server, err := gitserver.Start(s.T.TempDir(), options)
	s.Must(err)
	s.T.Cleanup(func() { s.Must(server.Close()) })
	s.Repo, err = server.Create("shop")
	s.Must(err)
	return server
}

const secret = "{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {%s}}"

func TestHTTPSWithAPrivateCAAndARotatedPassword(t *testing.T) {
	s := shared(t)
	server := ownGit(s, gitserver.Options{TLS: true, Username: "robot", Password: "right-password", RequireMultiAck: true})
	s.ConfigMap("a", "one")
	s.Create(secret, "git", "username: robot, password: wrong-password")
	s.CreateBranch("main", "secretRef: {name: git}")
	s.CreateTarget("shop", "")
	s.WaitNotReady(scenario.Branch, "FetchFailed", "certificate", "ca.crt")
	if s.Metric("backflow_fetch_failures_total") == 0 {
		t.Error("the failure is not counted")
	}

	s.Patch("Secret/git", "stringData: {ca.crt: %q}", server.CA())
	s.WaitNotReady(scenario.Branch, "AccessDenied")
	s.Patch("Secret/git", "stringData: {password: right-password}")
	s.WaitValue("a", "one")

	s.Commit(map[string]string{"README.md": "Hello\n"})
	s.SetValue("a", "two")
	s.WaitValue("a", "two")
	if logs := s.Operator.Logs(); strings.Contains(logs, "-password") {
		t.Error("a password is in the log")
	}
}

func TestCredentialsNeedConsentToCrossPlainHTTP(t *testing.T) {
	s := shared(t)
	ownGit(s, gitserver.Options{BearerToken: "token"})
	s.CreateBranch("main", "secretRef: {name: git}")
	s.WaitNotReady(scenario.Branch, "InvalidCredentials", "does not exist")
	s.Create(secret, "git", "bearerToken: token")
	s.Reconcile(scenario.Branch)
	s.WaitNotReady(scenario.Branch, "InvalidCredentials", "spec.insecure")
	s.Patch(scenario.Branch, "spec: {insecure: true}")
	s.WaitReady(scenario.Branch)
}

func TestSSHWithEachKindOfSecret(t *testing.T) {
	for name, create := range map[string]func(*scenario.Scenario, *gitserver.SSH){
		"native": func(s *scenario.Scenario, ssh *gitserver.SSH) {
			s.Create("{apiVersion: v1, kind: Secret, type: kubernetes.io/ssh-auth, metadata: {name: git}, stringData: {ssh-privatekey: %q, known_hosts: %q}}",
				ssh.ClientKey, ssh.KnownHostEd25519)
		},
		"Flux": func(s *scenario.Scenario, ssh *gitserver.SSH) {
			s.Create("{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {identity: %q, known_hosts: %q}}", ssh.ClientKey, ssh.KnownHostECDSA)
		},
		"Argo CD": func(s *scenario.Scenario, ssh *gitserver.SSH) {
			s.Create("{apiVersion: v1, kind: Secret, metadata: {name: git, labels: {argocd.argoproj.io/secret-type: repository}}, stringData: {sshPrivateKey: %q}}", ssh.ClientKey)
			s.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-ssh-known-hosts-cm}, data: {ssh_known_hosts: %q}}", ssh.KnownHosts())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			ssh, err := ownGit(s, gitserver.Options{}).StartSSH()
			s.Must(err)
			create(s, ssh)
			s.ConfigMap("a", "one")
			s.Mirror("{secretRef: {name: git}, url: '"+ssh.URL(s.Repo)+"'}", "")
			s.WaitValue("a", "one")
		})
	}
}

func TestAnUnknownHostKeyIsRefused(t *testing.T) {
	s := shared(t)
	other, err := ownGit(s, gitserver.Options{}).StartSSH()
	s.Must(err)
	ssh, err := ownGit(s, gitserver.Options{}).StartSSH()
	s.Must(err)
	host, _, _ := strings.Cut(ssh.KnownHostEd25519, " ")
	_, otherKey, _ := strings.Cut(other.KnownHostEd25519, " ")
	s.Create("{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {identity: %q, known_hosts: %q}}", ssh.ClientKey, host+" "+otherKey)
	s.CreateBranch("main", "{secretRef: {name: git}, url: %q}", ssh.URL(s.Repo))
	s.WaitNotReady(scenario.Branch, "host key", "known_hosts")
}

func TestTheOldestBranchThatCanPushOwnsTheRemote(t *testing.T) {
	s := shared(t)
	ownGit(s, gitserver.Options{Username: "writer", Password: "w", ReadOnlyUsername: "reader", ReadOnlyPassword: "r"})
	s.Create(secret, "oldest", "username: reader, password: r")
	s.Create(secret, "git", "username: writer, password: w")
	s.ConfigMap("a", "one")

	s.CreateBranch("oldest", "{insecure: true, secretRef: {name: oldest}}")
	s.WaitNotReady("GitBranch/oldest", "AccessDenied")
	s.CreateTarget("borrower", "{gitBranchRef: {name: oldest}, path: borrowed}")
	s.Mirror("{insecure: true, secretRef: {name: git}}", "")
	s.CreateBranch("alias", "{insecure: true, secretRef: {name: git}, url: %q}", strings.TrimSuffix(s.Repo.URL, ".git")+"/")

	s.WaitNotReady("GitBranch/oldest", "BranchConflict", "/main owns", "cannot push")
	s.WaitNotReady("GitBranch/alias", "BranchConflict", "/main owns")
	s.WaitNotReady("GitTarget/borrower", "GitBranchNotReady")
	equal(t, "files", s.RunGit("ls-tree", "-r", "--name-only", "main"), s.Path("configmaps", "a"))

	// An outage is no denial, so a younger rival that gets through takes nothing.
	s.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, password, _ := r.BasicAuth(); password == "down" {
			http.Error(w, "down", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	s.Create(secret, "flaky", "username: writer, password: down")
	s.Patch(scenario.Branch, "spec: {secretRef: {name: flaky}}")
	s.WaitNotReady(scenario.Branch, "FetchFailed")
	s.Reconcile("GitBranch/alias")
	s.WaitNotReady("GitBranch/alias", "BranchConflict", "/main owns")

	s.Delete(scenario.Branch)
	s.WaitReady("GitBranch/alias")
	s.WaitNotReady(scenario.Target, "GitBranchNotFound")
}
