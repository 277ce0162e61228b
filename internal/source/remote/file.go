package remote

import (
	"context"
	_ "crypto/sha512" // Flux may be set to use it for digests
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/opencontainers/go-digest"

	"backflow.dev/backflow/internal/workspace"
)

// File returns what is at an http or https URL.
func (f *Fetcher) File(address string) (Blob, error) {
	got, err := f.get(request{kind: "file", address: address}, mutable, func(ctx context.Context, via route, held item) (item, error) {
		u, err := parseWeb(address)
		if err != nil {
			return item{}, err
		}
		return via.download(ctx, u, "the file", workspace.MaxFileSize, held)
	})
	return got.Blob, err
}

// Artifact returns what Flux's artifact server has at a URL, if that has the digest.
func (f *Fetcher) Artifact(address, sum string) (Blob, error) {
	got, err := f.get(request{kind: "artifact", address: address, version: sum}, forever, func(ctx context.Context, via route, _ item) (item, error) {
		u, err := parseWeb(address)
		if err != nil {
			return item{}, err
		}
		want, err := digest.Parse(sum)
		if err != nil {
			return item{}, failure("the artifact's digest cannot be checked; have Flux use sha256, sha384 or sha512")
		}
		// The server is in the cluster, where no proxy leads.
		via.trusted, via.connect, via.proxy = net.JoinHostPort(u.Hostname(), portOf(u)), artifactConnectTime, nil
		got, err := via.download(ctx, u, "the artifact", maxChartBytes, item{})
		if err == nil && want.Algorithm().FromBytes(got.Content) != want {
			return item{}, failure("the artifact does not have the digest that Flux reports; check source-controller if this lasts")
		}
		return got, err
	})
	return got.Blob, err
}

func parseWeb(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, failure("the address is not an http or https URL; correct it")
	}
	return u, nil
}

func (r route) download(ctx context.Context, u *url.URL, what string, limit int64, held item) (item, error) {
	return r.open(ctx, u, what, limit, held, func(body io.Reader) (item, error) {
		content, err := io.ReadAll(body)
		return item{Blob: Blob{Content: content, Digest: digest.FromBytes(content).String()}}, err
	})
}

// open has read make an item of what is at a URL, unless the server says that held is up to date.
func (r route) open(ctx context.Context, u *url.URL, what string, limit int64, held item, read func(io.Reader) (item, error)) (item, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return item{}, explain(u.Host, err)
	}
	if held.etag != "" {
		req.Header.Set("If-None-Match", held.etag)
	}
	resp, err := r.client().Do(req)
	if err != nil {
		return item{}, explain(u.Host, err)
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusNotModified && held.etag != "":
		return held, nil
	case resp.StatusCode != http.StatusOK:
		return item{}, refusal(u.Host, what, resp.StatusCode)
	case resp.ContentLength > limit:
		return item{}, tooLarge(what, limit)
	}
	got, err := read(http.MaxBytesReader(nil, resp.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return item{}, tooLarge(what, limit)
	} else if err != nil {
		return item{}, explain(u.Host, err)
	}
	got.etag = resp.Header.Get("ETag")
	return got, nil
}
