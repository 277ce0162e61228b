package remote

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// The addresses in this file are only given to the check. Nothing connects to them.

func TestOnlyPublicAddressesPass(t *testing.T) {
	for public, addresses := range map[bool]string{
		true: "8.8.8.8 140.82.112.3 100.128.0.1 172.32.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1",
		false: "127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 198.18.0.1 " +
			":: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b::a00:1%x 64:ff9b:1::1 2002:7f00:1::1 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := (Policy{}).check("", "example.test", "443", netip.MustParseAddr(address)); (err == nil) != public {
				t.Errorf("%s: got %v", address, err)
			}
		}
	}
}

func TestAllowedHosts(t *testing.T) {
	for entry, want := range map[string]bool{
		"charts.test": true, "CHARTS.test.": true, "charts.test:8080": true, "10.1.2.3": true, "10.1.2.3:8080": true, "10.0.0.0/8": true,
		"test": false, "charts.test:443": false, "10.1.2.4": false, "10.1.2.3:80": false, "10.2.0.0/16": false, "::1": false, "[::1]:8080": false,
	} {
		policy, ip := Policy{AllowedHosts: []string{entry}}, netip.MustParseAddr("::ffff:10.1.2.3")
		if err := policy.check("", "charts.test", "8080", ip); (err == nil) != want || policy.Validate() != nil {
			t.Errorf("%s: got %v and %v", entry, err, policy.Validate())
		}
	}
	for _, entry := range []string{"", "https://charts.test", "*.test", "10.0.0.0/33", "charts.test:http"} {
		if (Policy{AllowedHosts: []string{entry}}).Validate() == nil {
			t.Errorf("%q is taken as valid", entry)
		}
	}
}

func TestAProxyGetsOnlyRequestsThatPass(t *testing.T) {
	var requests atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer proxy.Close()
	target, _ := url.Parse(serve(t, http.NotFound))
	via := route{outages: &outages{}, proxy: func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }}
	_, err := via.download(t.Context(), target, "it", 1, item{})
	wantError(t, err, "--allowed-remote-hosts")
	via.policy.AllowedHosts = []string{target.Host}
	if _, err = via.download(t.Context(), target, "it", 1, item{}); err != nil || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestAServerThatTimedOutIsNotDialledAgain(t *testing.T) {
	address := strings.TrimPrefix(serve(t, http.NotFound), "http://")
	hasty := route{outages: &outages{}, trusted: address, connect: time.Nanosecond}
	_, err := hasty.DialContext(t.Context(), "tcp", address)
	wantError(t, err, "NetworkPolicy")
	if !hasty.outages.has(outage{address, address, time.Nanosecond}) {
		t.Fatal("the outage is not remembered")
	}
	hasty.connect = time.Minute
	hasty.outages.add(outage{address, address, time.Minute})
	_, err = hasty.DialContext(t.Context(), "tcp", address)
	wantError(t, err, "NetworkPolicy")
}
