package main_test

import "testing"

func TestOperatorNamesABadWebhookFlag(t *testing.T) {
	u := newUser(t)
	const on = "--webhook-bind-address=127.0.0.1:0 "
	for flags, want := range map[string]string{
		"--webhook-bind-address=9443":                  "a form such as :9443",
		"--webhook-bind-address=:0 --leader-elect":     "set --webhook-replica-host",
		on + "--webhook-url=http://127.0.0.1":          "use the form https://host:port",
		on + "--webhook-name=Not_A_Name":               "--webhook-name",
		on + "--author-email-domain=a>b":               "--author-email-domain",
		on + "--webhook-cert-dir=" + t.TempDir():       "give it a tls.crt and tls.key",
		on + "--webhook-client-ca-file=" + t.TempDir(): "client certificate",
	} {
		u.run(1, "operator --metrics-bind-address=0 --health-probe-bind-address=0 "+flags).complains(want)
	}
}

func TestOperatorTakesAContext(t *testing.T) {
	newUser(t).run(1, "operator --context nowhere").complains(`"nowhere"`)
}
